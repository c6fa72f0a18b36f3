package check

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/report"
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
	for _, row := range report.Kinds {
		assert.Regexp(t, fmt.Sprintf(`Kind += "%s"`, row.Kind), string(constants))
		assert.Contains(t, string(manual), fmt.Sprintf("\n### %s\n\n```text\n", row.Kind))
	}
}
