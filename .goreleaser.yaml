# "make dist" builds all of this into dist/ and publishes nothing.
version: 2
project_name: ovnverify

builds:
  - main: ./cmd/ovnverify
    env: [CGO_ENABLED=0]
    # macOS has no OVN, but reaches clusters and reads saved evidence.
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/ovnverify/ovnverify/internal/version.stamped=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  # Without the version, so that releases/latest/download/NAME stays valid.
  - name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md]

checksum:
  name_template: SHA256SUMS

release:
  github: {owner: ovnverify, name: ovnverify}
  prerelease: auto

krews:
  - homepage: https://github.com/ovnverify/ovnverify
    url_template: "https://github.com/ovnverify/ovnverify/releases/download/{{ .Tag }}/{{ .ArtifactName }}"
    short_description: Check that OVN really serves each Service
    description: |
      Checks that Open vSwitch does, on every node, what each Service and OVN's
      databases ask for, and names the first layer that is wrong. It works with
      ovn-kubernetes, OpenShift and Kube-OVN, and only reads.
    caveats: |
      It needs permission to list the OVN node pods and to exec into them.
    # The manifest goes to krew-index by pull request.
    skip_upload: true
    repository: {owner: ovnverify, name: krew-index}
