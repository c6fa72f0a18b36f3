version: "2"

linters:
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocognit
    - misspell
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        # Reports go through a bufio.Writer, whose Flush is checked.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 45
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
