package pemfile

import (
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/oci"
)

// ParseFingerprint returns a certificate's SHA-256 sum in lower-case hex. It also takes openssl's "sha256 Fingerprint=AB:CD:...".
func ParseFingerprint(given string) (hex string, ok bool) {
	hex = strings.ToLower(given[strings.LastIndex(given, "=")+1:])
	hex = strings.NewReplacer(":", "", " ", "").Replace(strings.TrimPrefix(strings.TrimSpace(hex), "sha256:"))
	return hex, oci.IsDigest("sha256:" + hex)
}
