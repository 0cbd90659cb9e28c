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
	judged := bestAt(j.Trust.underPinnedRoots(best.chains), j.At)
	if len(j.Trust.CAs) > 0 {
		if pinned, err := best.chainsTo(j.Trust.CAs); err == nil {
			judged = slices.Concat(judged, bestAt(pinned, j.At))
		}
	}
	return judged.firstToExpire().NotAfter.UTC()
}
