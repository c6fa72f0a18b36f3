package live

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// selfSigned writes one file with a key and its certificate, which names nobody.
func selfSigned(t *testing.T) (path string, shown tls.ConnectionState) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(signed)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "both.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path, tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate}}
}

func TestServerIsVerifiedUnlessTheAuthorityIsNone(t *testing.T) {
	file, known := selfSigned(t)
	_, stranger := selfSigned(t)
	config, err := TLS{PrivateKey: file, Certificate: file, CACert: file}.config()
	require.NoError(t, err)
	assert.False(t, config.InsecureSkipVerify)

	config, err = TLS{PrivateKey: file, Certificate: file, CACert: file, ChainOnly: true}.config()
	require.NoError(t, err)
	require.NoError(t, config.VerifyConnection(known))
	require.Error(t, config.VerifyConnection(stranger))

	none := TLS{PrivateKey: file, Certificate: file, CACert: "none", ChainOnly: true}
	config, err = none.config()
	require.NoError(t, err)
	assert.True(t, config.InsecureSkipVerify)
	assert.Nil(t, config.VerifyConnection)
	assert.Contains(t, none.flags(), "--ca-cert=none")
}

func TestUnusableTLSFilesAreNamed(t *testing.T) {
	file, _ := selfSigned(t)
	for says, files := range map[string]TLS{
		"load the key absent":      {PrivateKey: "absent", Certificate: file, CACert: file},
		"open ./none":              {PrivateKey: file, Certificate: file, CACert: "./none"},
		"holds no PEM certificate": {PrivateKey: file, Certificate: file, CACert: os.DevNull},
	} {
		_, err := files.config()
		require.ErrorIs(t, err, errs.ErrMalformed)
		assert.ErrorContains(t, err, says)
	}
}
