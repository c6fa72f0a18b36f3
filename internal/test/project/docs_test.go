package project

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/cli"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// pages returns the manual's text by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	text := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(fixture.Root(), pattern))
		require.NoError(t, err)
		for _, path := range paths {
			page, err := os.ReadFile(path)
			require.NoError(t, err)
			text[path] = string(page)
		}
	}
	return text
}

func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	all, links := pages(t), regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	for path, page := range all {
		for _, link := range links.FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			require.NoError(t, err, path)
			assert.True(t, link[2] == "" || slices.Contains(anchors(all[target]), link[2]), "%s: %s", path, link[0])
		}
	}
}

func TestCommandsInTheManualHaveRealFlags(t *testing.T) {
	commands, count := regexp.MustCompile("(?m)(?:^|^\\$ |^sudo |`)ovnverify ((?:check|explain|audit|capture|cluster|watch|demo)\\b[^`#|>\n]*)"), 0
	for path, page := range pages(t) {
		for _, line := range commands.FindAllStringSubmatch(page, -1) {
			args, err := shellquote.Split(strings.TrimSuffix(line[1], `\`))
			require.NoError(t, err, "%s: %s", path, line[0])
			var complaint strings.Builder
			assert.Zero(t, cli.Run(t.Context(), slices.Insert(args, 1, "--help"), io.Discard, &complaint), "%s: %s: %s", path, line[0], &complaint)
			count++
		}
	}
	assert.Greater(t, count, 20)
}
