package verify

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sigstore "github.com/sigstore/sigstore/pkg/signature"

	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/pemfile"
)

// grade orders signatures from worst to best.
type grade int

const (
	// wrong signatures claim another digest, or do not verify. Nothing excuses them.
	wrong grade = iota
	unread
	// unusable signatures may be honest, but the Supervisor does not accept them.
	unusable
	usable
)

// signature is one layer of a .sig manifest.
type signature struct {
	payload, raw []byte
	leaf         *x509.Certificate
	embedded     []*x509.Certificate
	// chain leads from the leaf to the last CA, for a usable signature.
	chain []*x509.Certificate

	grade grade
	// why completes "the signature ...", for any grade but usable.
	why string
	err error // what kept an unread signature from being read
}

func (s *signature) reject(g grade, format string, args ...any) *signature {
	s.grade, s.why = g, fmt.Sprintf(format, args...)
	return s
}

// readSignature checks that a layer claims subject, and that it verifies under its own certificate if it has one.
func readSignature(subject string, layer *graph.Blob) *signature {
	s := &signature{payload: layer.Data, grade: usable}
	if layer.MediaType != oci.SimpleSigning {
		return s.reject(unusable, "is of type %q, which is not cosign's", layer.MediaType)
	}
	if s.err = layer.Err; s.err != nil {
		return s.reject(unread, "has a payload that cannot be read: %v", s.err)
	}
	var claim struct {
		Critical struct {
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			}
		}
	}
	if err := json.Unmarshal(s.payload, &claim); err != nil {
		return s.reject(wrong, "has a payload that is not cosign's: %v", err)
	}
	if claimed := claim.Critical.Image.Digest; claimed != subject {
		return s.reject(wrong, "is for another digest, %q", claimed)
	}
	var err error
	if s.raw, err = base64.StdEncoding.DecodeString(layer.Annotations[oci.SignatureAnnotation]); err != nil || len(s.raw) == 0 {
		return s.reject(wrong, "has no readable signature value")
	}
	certificate := layer.Annotations[oci.CertificateAnnotation]
	if strings.TrimSpace(certificate) == "" {
		return s.reject(unusable, "embeds no certificate")
	}
	leaves, err := pemfile.ParseCertificates(certificate)
	if err != nil || len(leaves) == 0 {
		return s.reject(wrong, "embeds a certificate that cannot be read")
	}
	if !s.verifiesUnder(leaves[0].PublicKey) {
		return s.reject(wrong, "does not verify under its own certificate, of %s", leaves[0].Subject)
	}
	s.leaf = leaves[0]
	// Go does not read an alternative name of the kind OtherName. cosign accepts such a leaf all the same.
	s.leaf.UnhandledCriticalExtensions = slices.DeleteFunc(s.leaf.UnhandledCriticalExtensions, asn1.ObjectIdentifier{2, 5, 29, 17}.Equal)
	return s
}

// verifiesUnder uses SHA-256 whatever the key, and PKCS #1 v1.5 for RSA, as cosign does.
func (s *signature) verifiesUnder(key crypto.PublicKey) bool {
	verifier, err := sigstore.LoadVerifier(key, crypto.SHA256)
	return err == nil && verifier.VerifySignature(bytes.NewReader(s.raw), bytes.NewReader(s.payload)) == nil
}

// readRootSignature also asks what the Supervisor asks: a leaf with a chain that holds together.
func readRootSignature(subject string, layer *graph.Blob) *signature {
	s := readSignature(subject, layer)
	if s.grade != usable {
		return s
	}
	if isSelfIssued(s.leaf) && s.leaf.CheckSignature(s.leaf.SignatureAlgorithm, s.leaf.RawTBSCertificate, s.leaf.Signature) == nil {
		return s.reject(unusable, "has a self-signed certificate, of %s", s.leaf.Subject)
	}
	embedded, err := pemfile.ParseCertificates(layer.Annotations[oci.ChainAnnotation])
	if err != nil {
		return s.reject(wrong, "embeds a chain that cannot be read: %v", err)
	}
	if s.embedded = slices.DeleteFunc(embedded, s.leaf.Equal); len(s.embedded) == 0 {
		return s.reject(unusable, "embeds no chain for its certificate, of %s", s.leaf.Subject)
	}
	// The root comes last, as cosign reads it. A chain in another order has a root all the same.
	anchors := slices.DeleteFunc(slices.Clone(s.embedded), func(c *x509.Certificate) bool { return !isSelfIssued(c) })
	if len(anchors) == 0 {
		anchors = s.embedded[len(s.embedded)-1:]
	}
	s.chain, err = s.chainTo(anchors)
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.IncompatibleUsage {
		return s.reject(unusable, "has a certificate that is not for code signing, of %s", s.leaf.Subject)
	}
	if err != nil {
		return s.reject(wrong, "embeds a chain that does not hold together: %v", err)
	}
	return s
}

// chainTo builds the chain as it was when the leaf was issued. Whether it is still valid is another check.
func (s *signature) chainTo(anchors []*x509.Certificate) ([]*x509.Certificate, error) {
	options := x509.VerifyOptions{
		Roots: pool(anchors), Intermediates: pool(s.embedded), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning}, CurrentTime: s.leaf.NotBefore,
	}
	chains, err := s.leaf.Verify(options)
	// A CA's certificate may have been renewed since, or the leaf backdated.
	for _, ca := range slices.Concat(s.embedded, anchors) {
		if err != nil && ca.NotBefore.After(s.leaf.NotBefore) && ca.NotBefore.Before(s.leaf.NotAfter) {
			options.CurrentTime = ca.NotBefore
			if later, laterErr := s.leaf.Verify(options); laterErr == nil {
				chains, err = later, nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return slices.MaxFunc(chains, func(a, b []*x509.Certificate) int {
		return firstToExpire(a).NotAfter.Compare(firstToExpire(b).NotAfter)
	}), nil
}

func firstToExpire(chain []*x509.Certificate) *x509.Certificate {
	return slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

func pool(certificates []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, certificate := range certificates {
		p.AddCert(certificate)
	}
	return p
}

func isSelfIssued(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) }

func fingerprint(c *x509.Certificate) string { return strings.TrimPrefix(oci.Digest(c.Raw), "sha256:") }
