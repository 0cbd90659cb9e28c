package push

import (
	"sync"

	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// Uploads lets the pushes of one job send each blob once. Harbor charges a blob that is uploaded twice at the same
// time twice, also into two repositories. The zero value is ready.
type Uploads struct{ byDigest sync.Map }

type upload struct {
	sync.Mutex
	// holders are the repositories that the job has put the blob in.
	holders []*registry.Repository
}

// claim waits until no other push is sending the blob. A blob that must wait gives up its turn, for which the other may be waiting.
func (u *Uploads) claim(digest string, turn *turn) *upload {
	known, _ := u.byDigest.LoadOrStore(digest, &upload{})
	claimed := known.(*upload)
	if !claimed.TryLock() {
		turn.end()
		claimed.Lock()
	}
	return claimed
}
