package pemfile

import (
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/internal/testbed/saved"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
)

func write(t *testing.T, data []byte) string {
	path := t.TempDir() + "/file.pem"
	if err := userfile.Write(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCertificatesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	id := sample.NewSigner("Vendor")
	clean := string(sample.PEM(id.Chain...))
	for layout, text := range map[string]string{
		"clean": clean, "indented": "  " + strings.ReplaceAll(clean, "\n", "\n  "), "one line": strings.ReplaceAll(clean, "\n", " "),
		"among text": "subject=CN = Vendor\n" + clean + "\nthe end", "with a key": string(id.KeyPEM()) + clean,
	} {
		for form, save := range saved.Forms() {
			got, err := ReadCertificates(write(t, save(text)))
			if err != nil || string(sample.PEM(got...)) != clean {
				t.Errorf("%s, %s: %d certificates, %v", layout, form, len(got), err)
			}
		}
	}
	if got, err := ReadCertificates(write(t, id.Certificate.Raw)); err != nil || !got[0].Equal(id.Certificate) {
		t.Errorf("DER: %v", err)
	}
	for says, text := range map[string]string{
		"no END line": clean[:len(clean)-40], "damaged": strings.Replace(clean, "MII", "M!I", 1), "PRIVATE KEY": string(id.KeyPEM()), "no certificate": "",
	} {
		if _, err := ReadCertificates(write(t, []byte(text))); !problem.IsInput(err) || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

func FuzzReadCertificates(f *testing.F) {
	f.Add(string(sample.PEM(sample.NewCA("CA").Certificate)))
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := ReadCertificates(write(t, []byte(text))); err == nil && len(got) < strings.Count(text, "-----BEGIN CERTIFICATE-----") {
			t.Fatal("a certificate was passed over in silence")
		}
	})
}
