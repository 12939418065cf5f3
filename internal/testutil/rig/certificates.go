package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A Certificate is a pair of PEM files that last as long as the test.
type Certificate struct {
	CertFile, KeyFile string

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewCertificate makes one for 127.0.0.1 and the name. With no issuer, it is an authority.
func NewCertificate(t testing.TB, name string, issuer *Certificate, expires time.Time) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	c := &Certificate{key: key, cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: expires.AddDate(0, 0, -7), NotAfter: expires, IsCA: issuer == nil, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = c
	}
	signed, err := x509.CreateCertificate(rand.Reader, c.cert, issuer.cert, key.Public(), issuer.key)
	Must(t, err)
	c.cert, err = x509.ParseCertificate(signed)
	Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	c.CertFile = WriteFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	c.KeyFile = WriteFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return c
}

// WriteFile returns the path of a new file that holds the text.
func WriteFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
