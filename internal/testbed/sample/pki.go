// Package sample makes certificates, bundles and signatures for tests, the demo and the benchmark.
// It publishes through go-containerregistry, so that it shares no code with what it tests. It panics on any fault.
package sample

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"net"
	"time"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Identity is a key with its certificate, and the CAs above it with the root last.
type Identity struct {
	Key         crypto.Signer
	Certificate *x509.Certificate
	Chain       []*x509.Certificate
}

// Option changes a certificate before it is issued.
type Option func(template *x509.Certificate, key *crypto.Signer)

// RSA uses an RSA key instead of an ECDSA one.
func RSA(_ *x509.Certificate, key *crypto.Signer) { *key = must(rsa.GenerateKey(rand.Reader, 2048)) }

// Valid sets the validity, relative to now.
func Valid(from, until time.Duration) Option {
	return func(c *x509.Certificate, _ *crypto.Signer) {
		c.NotBefore, c.NotAfter = time.Now().Add(from), time.Now().Add(until)
	}
}

// Authority makes the certificate a CA's.
func Authority(c *x509.Certificate, _ *crypto.Signer) {
	c.IsCA, c.KeyUsage, c.ExtKeyUsage = true, x509.KeyUsageCertSign, nil
}

// Loopback makes the certificate a TLS server's, for 127.0.0.1 and localhost.
func Loopback(c *x509.Certificate, _ *crypto.Signer) {
	c.ExtKeyUsage, c.IPAddresses, c.DNSNames = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, []net.IP{net.IPv4(127, 0, 0, 1)}, []string{"localhost"}
}

// NewCA returns a root CA.
func NewCA(name string, options ...Option) *Identity {
	return (*Identity)(nil).Issue(name, append([]Option{Authority}, options...)...)
}

// NewSigner returns a code signer under a root and an intermediate CA of its own.
func NewSigner(name string, options ...Option) *Identity {
	return NewCA(name+" Root CA").Issue(name+" Issuing CA", Authority).Issue(name, options...)
}

// Issue returns a code signer with no alternative name, valid from a year ago to a year from now.
// A nil issuer gives a self-signed one.
func (issuer *Identity) Issue(name string, options ...Option) *Identity {
	const year = 365 * 24 * time.Hour
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-year), NotAfter: time.Now().Add(year), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
	}
	issued := &Identity{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	for _, option := range options {
		option(template, &issued.Key)
	}
	parent, parentKey := template, issued.Key
	if issuer != nil {
		parent, parentKey = issuer.Certificate, issuer.Key
		issued.Chain = append([]*x509.Certificate{parent}, issuer.Chain...)
	}
	issued.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, issued.Key.Public(), parentKey))))
	return issued
}

// Root returns the last certificate of the chain.
func (id *Identity) Root() *x509.Certificate { return id.Chain[len(id.Chain)-1] }

// KeyPEM returns the private key.
func (id *Identity) KeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(id.Key))})
}

// PublicKeyPEM returns the public key.
func (id *Identity) PublicKeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: id.Certificate.RawSubjectPublicKeyInfo})
}

// TLS returns a server's configuration.
func (id *Identity) TLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{id.Certificate.Raw}, PrivateKey: id.Key}}}
}

// PEM encodes certificates.
func PEM(certificates ...*x509.Certificate) []byte {
	var text []byte
	for _, c := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return text
}

// Fingerprint returns a certificate's SHA-256 in hex.
func Fingerprint(c *x509.Certificate) string {
	sum := sha256.Sum256(c.Raw)
	return hex.EncodeToString(sum[:])
}
