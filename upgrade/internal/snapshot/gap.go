package snapshot

// Reason says why something could not be read.
type Reason string

// The reasons for a Gap.
const (
	Refused      Reason = "refused"       // the server said 403
	Absent       Reason = "absent"        // the server does not serve this API, so there are no such objects
	Unreachable  Reason = "unreachable"   // no answer, or one that could not be understood
	NotCollected Reason = "not-collected" // missing from the dump or the snapshot
)

// Gap is a read that gave no objects. A nil *Gap means that the read worked.
type Gap struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
}

// Absent reports whether the API is not served.
func (g *Gap) Absent() bool { return g != nil && g.Reason == Absent }

// Blind reports whether objects may exist that were not seen. An absent API hides none.
func (g *Gap) Blind() bool { return g != nil && g.Reason != Absent }

// FirstBlind returns the first of the gaps that may hide objects, or nil.
func FirstBlind(gaps ...*Gap) *Gap {
	for _, gap := range gaps {
		if gap.Blind() {
			return gap
		}
	}
	return nil
}
