package live

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// TLS is the root package's type of that name.
type TLS struct {
	PrivateKey, Certificate, CACert string
	ServerName                      string
	ChainOnly                       bool
}

// noAuthority is the word by which OVN's tools are told not to verify the server.
const noAuthority = "none"

// config returns nil if no file is named.
func (t TLS) config() (*tls.Config, error) {
	if t.PrivateKey == "" {
		return nil, nil //nolint:nilnil // only an ssl: address needs one
	}
	pair, err := tls.LoadX509KeyPair(t.Certificate, t.PrivateKey)
	if err != nil {
		return nil, errs.Newf(errs.ErrMalformed,
			"load the key %s and the certificate %s: %s", t.PrivateKey, t.Certificate, err.Error())
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if t.CACert == noAuthority {
		config.InsecureSkipVerify = true
		return config, nil
	}
	roots := x509.NewCertPool()
	if pem, err := os.ReadFile(t.CACert); err != nil {
		return nil, errs.Newf(errs.ErrMalformed, "load the CA certificate: %s", err.Error())
	} else if !roots.AppendCertsFromPEM(pem) {
		return nil, errs.Newf(errs.ErrMalformed, "load the CA certificate: %s holds no PEM certificate", t.CACert)
	}

	config.RootCAs = roots
	if t.ChainOnly {
		// Go has no other way to leave out the name; the chain is verified below.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}

// flags passes the files, which are then the node's, to one of its tools.
func (t TLS) flags() []string {
	if t.PrivateKey == "" {
		return nil
	}
	return []string{"--private-key=" + t.PrivateKey, "--certificate=" + t.Certificate, "--ca-cert=" + t.CACert}
}
