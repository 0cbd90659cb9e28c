package verify

import (
	"slices"
	"time"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/internal/graph"
)

// ValidUntil returns when the chain of the signature that Graph judges expires, or zero if the root has no usable one.
func ValidUntil(opened *bundle.Graph, options Options) time.Time {
	if options.At.IsZero() {
		options.At = time.Now()
	}
	j := &judge{Options: options, graph: graph.Of(opened)}
	if j.graph.Root() == nil {
		return time.Time{}
	}
	signatures, _ := rootSignatures(j.graph.Root(), j.Trust.CAs) // Graph reports what cannot be read.
	best := j.best(signatures)
	if best == nil || best.grade != usable {
		return time.Time{}
	}
	return j.judgedCertificates(best).firstToExpire().NotAfter.UTC()
}

// judgedCertificates are those whose validity decides the signature's.
func (j *judge) judgedCertificates(s *signature) chain {
	judged := bestAt(j.Trust.underPinnedRoots(s.chains), j.At)
	// The pinned root need not be embedded. A pin that does not hold is signer-trust's to report.
	if len(j.Trust.CAs) > 0 {
		if pinned, err := s.chainsTo(j.Trust.CAs); err == nil {
			judged = slices.Concat(judged, bestAt(pinned, j.At))
		}
	}
	return judged
}
