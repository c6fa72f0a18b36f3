package ovnsb_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovnsb"
)

func TestParseReadsOnlyASouthboundFile(t *testing.T) {
	files := fixture.Members(t, fixture.Capture())
	p, err := ovnsb.Parse(bytes.NewReader(files["ovnsb_db.db"]))
	require.NoError(t, err)
	assert.NotEmpty(t, p.Local("node1", nil))
	assert.NotEmpty(t, p.Flows)
	assert.True(t, p.AllFlows)

	_, err = ovnsb.Parse(bytes.NewReader(files["ovnnb_db.db"]))
	assert.ErrorIs(t, err, errs.ErrWrongSource)
}
