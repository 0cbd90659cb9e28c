package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/pemfile"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/verify"
)

// trustFlags pin the signer, and say when its certificate must be valid.
type trustFlags struct {
	caFiles, fingerprints []string
	subject, keyFile, at  string
	cmd                   *cobra.Command
}

func addTrustFlags(cmd *cobra.Command) *trustFlags {
	f := &trustFlags{cmd: cmd}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.caFiles, "signer-ca", nil, "require a signer issued by a CA in the file `PEM` (repeatable)")
	flags.StringVar(&f.subject, "signer-subject", "", "narrow --signer-ca or --signer-fingerprint to the signer called `NAME`")
	flags.StringArrayVar(&f.fingerprints, "signer-fingerprint", nil, "require this `SHA256` of the signer's certificate, or of a CA that issued it (repeatable)")
	flags.StringVar(&f.keyFile, "key", "", "require a signature that verifies under the public key in the file `PEM`")
	flags.StringVar(&f.at, "at", "", "judge the certificates at `TIME`, such as 2027-01-16 or 2027-01-16T22:00:00Z (default now)")
	return f
}

// load reads the files that the flags name. The time is zero without --at.
func (f *trustFlags) load() (trust verify.Trust, at time.Time, err error) {
	if err := refuseEmpty(f.cmd, "signer-subject", "key", "at"); err != nil {
		return trust, at, err
	}
	if trust.Subject = f.subject; f.subject != "" && len(f.caFiles)+len(f.fingerprints) == 0 {
		return trust, at, problem.Input("--signer-subject needs --signer-ca or --signer-fingerprint: anyone can put a name in a certificate")
	}
	for _, path := range f.caFiles {
		certificates, err := pemfile.ReadCertificates(path)
		if err != nil {
			return trust, at, err
		}
		trust.CAs = append(trust.CAs, certificates...)
	}
	for _, given := range f.fingerprints {
		// openssl prints "sha256 Fingerprint=AB:CD:...".
		hex := strings.ToLower(given[strings.LastIndex(given, "=")+1:])
		hex = strings.NewReplacer(":", "", " ", "").Replace(strings.TrimPrefix(strings.TrimSpace(hex), "sha256:"))
		if !oci.IsDigest("sha256:" + hex) {
			return trust, at, problem.Input("--signer-fingerprint %q is not a SHA-256 sum of 64 hex digits", given)
		}
		trust.Fingerprints = append(trust.Fingerprints, hex)
	}
	if f.keyFile != "" {
		if trust.Key, err = pemfile.ReadPublicKey(f.keyFile); err != nil {
			return trust, at, err
		}
	}
	if f.at != "" {
		at, err = parseTime(f.at)
	}
	return trust, at, err
}

// parseTime takes a time with no zone as UTC, the Supervisor's own.
func parseTime(s string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(strings.TrimSpace(s), " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, problem.Input("--at %q is not a time: write it like 2027-01-16 or 2027-01-16T22:00:00Z", s)
}
