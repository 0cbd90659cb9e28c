package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/report"
)

const untrusted = "The Supervisor will not trust it, and its pods will be denied."

// judgeRoot gives bundle-signature, signer-trust and signature-expiry, all from one and the same signature.
func (j *judge) judgeRoot(root *graph.Artifact) {
	needsSignature := root.IsBundle || !j.AllowImages || root.Config != nil && root.Config.Data == nil
	signatures, err := rootSignatures(root)
	best := j.best(signatures)
	if best != nil && best.grade == unread {
		err = best.err
	}
	var findings []report.Finding
	switch {
	case err != nil:
		findings = j.unreadSignature(root, err)
	case best == nil:
		findings = j.noSignature(root, needsSignature)
	case best.grade == wrong:
		findings = withoutSignature(report.Skip, report.Finding{
			Status: report.Fail, Message: "The signature " + best.why + ". " + untrusted, Evidence: whyEach(signatures),
			Remedy: "Do not use this copy. Mirror it again from the publisher's registry.", Reference: reference("missing-signatures"),
		})
	default:
		findings = []report.Finding{j.signatureFinding(best, signatures, needsSignature), j.trustFinding(best), j.expiryFinding(best)}
		if findings[2].Status == report.Fail && (j.ExpiryWarns || !needsSignature) {
			findings[2].Status = report.Warn
		}
		if best.leaf != nil && j.graph.Root() != nil {
			j.Summary.Signer, j.Summary.Fingerprint = best.leaf.Subject.String(), fingerprint(best.leaf)
		}
	}
	for _, s := range signatures {
		if s.grade == usable {
			j.issuers = append(j.issuers, s.chain[1])
		}
	}
	for _, f := range findings {
		if j.graph.Root() == nil {
			f.Object = root.Name()
		}
		j.add(f)
	}
}

func rootSignatures(root *graph.Artifact) ([]*signature, error) {
	if root.Err != nil {
		return nil, root.Err
	}
	for _, question := range root.Unsettled {
		if question.Tag == oci.Tag(root.Digest, oci.Signature) {
			return nil, question.Err
		}
	}
	attached := root.Tagged(oci.Signature)
	if attached == nil {
		return nil, nil
	}
	var signatures []*signature
	for _, layer := range attached.Layers {
		signatures = append(signatures, readRootSignature(root.Digest, layer))
	}
	return signatures, attached.Err
}

// best returns the signature that does most for the bundle, or nil. Without a usable one, it is the one that
// tells most against it, so that a wrong signature is never excused for standing beside an unusable one.
func (j *judge) best(signatures []*signature) *signature {
	if len(signatures) == 0 {
		return nil
	}
	merit := map[report.Status]int{report.Pass: 2, report.Warn: 1}
	score := func(s *signature) int {
		switch s.grade {
		case usable:
			trust, expiry := j.trustFinding(s).Status, j.expiryFinding(s).Status
			n := 100 + 3*merit[trust] + merit[expiry]
			if trust != report.Fail && expiry != report.Fail {
				n += 100
			}
			return n
		case unread:
			// It may be the good one, so nothing can fail while it is merely out of reach.
			if !graph.IsFault(s.err) {
				return 199
			}
			return 20
		case wrong:
			return 10
		}
		return merit[j.trustFinding(s).Status]
	}
	return slices.MaxFunc(signatures, func(a, b *signature) int { return cmp.Compare(score(a), score(b)) })
}

func whyEach(signatures []*signature) []string {
	var lines []string
	for i, s := range signatures {
		if len(signatures) > 1 && s.why != "" {
			lines = append(lines, fmt.Sprintf("Signature %d %s", i+1, s.why))
		}
	}
	return lines
}

// withoutSignature completes bundle-signature's finding with those of the two checks that build on it.
func withoutSignature(status report.Status, f report.Finding) []report.Finding {
	f.Check = checkSignature
	message := "There is no usable signature to judge."
	if status == report.Unknown {
		message = "The signature could not be read."
	}
	return []report.Finding{f, {Check: checkTrust, Status: status, Message: message}, {Check: checkExpiry, Status: status, Message: message}}
}

func (j *judge) unreadSignature(root *graph.Artifact, err error) []report.Finding {
	f := report.Finding{Status: report.Fail, Evidence: []string{err.Error()}, Remedy: registry.Advice(err)}
	switch {
	case !graph.IsFault(err):
		f.Status, f.Message = report.Unknown, "Whether the bundle is signed could not be found out."
		return withoutSignature(report.Unknown, f)
	case root.Err != nil:
		f.Message = "The bundle itself cannot be had, so no signature can vouch for it."
		if !registry.IsWithheld(err) && !registry.IsAbsent(err) {
			f.Remedy = j.repair()
		}
	case registry.IsWithheld(err):
		f.Message = "The signature is present, but a policy of the registry withholds it. " + untrusted
	default:
		f.Message, f.Remedy = "The bundle's signature is lost or damaged. "+untrusted, j.restoreSignatures()
	}
	return withoutSignature(report.Skip, f)
}

func (j *judge) noSignature(root *graph.Artifact, needsSignature bool) []report.Finding {
	why := "has no cosign signature"
	if slices.ContainsFunc(root.Attachments, func(a graph.Attachment) bool { return isSigstoreSignature(a.Artifact) }) {
		why = "has only a signature in cosign 3's format, which the Supervisor does not read"
	}
	findings := withoutSignature(report.Skip, j.unsigned(why, needsSignature, "Looked for the tag "+oci.Tag(root.Digest, oci.Signature)))
	if trust := &findings[1]; j.Trust.isSet() {
		trust.Status, trust.Message = report.Fail, "A signer is pinned, and there is no signature of theirs."
		if j.UnsignedWarns {
			trust.Status = report.Warn
		}
	}
	return findings
}

func (j *judge) unsigned(why string, needsSignature bool, evidence ...string) report.Finding {
	f := report.Finding{Check: checkSignature, Status: report.Fail, Message: "The bundle " + why + ". " + untrusted, Evidence: evidence}
	switch {
	case !needsSignature:
		return report.Finding{Check: checkSignature, Status: report.Skip, Message: "A plain image needs no signature."}
	case j.UnsignedWarns:
		f.Status, f.Message = report.Warn, "The bundle "+why+". That is allowed here, but it will not do for a Supervisor Service."
	default:
		f.Remedy, f.Reference = j.restoreSignatures(), reference("missing-signatures")
	}
	return f
}

func (j *judge) signatureFinding(best *signature, all []*signature, needsSignature bool) report.Finding {
	if best.grade == unusable {
		return j.unsigned("has no usable signature: the one that it has "+best.why, needsSignature, whyEach(all)...)
	}
	f := report.Finding{Check: checkSignature, Status: report.Pass, Message: sentence("signed by " + best.leaf.Subject.String()), Evidence: whyEach(all)}
	if top := best.embedded[len(best.embedded)-1]; !isSelfIssued(top) && slices.ContainsFunc(best.chain, top.Equal) {
		// cosign takes the last embedded certificate for the root, and drops it.
		f.Status = report.Warn
		f.Message += fmt.Sprintf(" Its chain ends with %s, which is no root, so the Supervisor may be unable to complete it.", top.Subject)
	}
	return f
}
