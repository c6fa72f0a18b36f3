package check

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
)

func TestEachCheckComesAfterThoseItFollows(t *testing.T) {
	ran := map[string]bool{}
	for _, c := range Default {
		for _, name := range c.After {
			assert.True(t, ran[name], "%s follows %s", c.Name, name)
		}
		assert.False(t, ran[c.Name], "two checks are named %s", c.Name)
		ran[c.Name] = true
	}
}

func TestEachKindIsExportedAndDocumented(t *testing.T) {
	constants, err := os.ReadFile("../../diff/finding.go")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../docs/findings.md")
	require.NoError(t, err)
	for _, row := range Kinds {
		assert.Regexp(t, fmt.Sprintf(`Kind += "%s"`, row.Kind), string(constants))
		assert.Contains(t, string(manual), fmt.Sprintf("\n### %s\n\n```text\n", row.Kind))
	}
}

func TestEachKindOfACheckIsInTheTable(t *testing.T) {
	files, err := filepath.Glob("*/*.go")
	require.NoError(t, err)
	declaration, count := regexp.MustCompile(`\w +(?:analysis\.)?Kind += "([a-z-]+)"`), 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, kind := range declaration.FindAllStringSubmatch(string(source), -1) {
			assert.NotEmpty(t, Describe(analysis.Kind(kind[1])).Severities, "%s, in %s", kind[1], file)
			count++
		}
	}
	assert.Len(t, Kinds, count)
}
