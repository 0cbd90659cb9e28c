package push

import (
	"sync"
	"time"
)

// A registry syncs a blob only after its last byte. Large blobs that all flow at once would end together, and leave
// the disk idle before and the link idle after. So they take turns in two lanes: one flows while the last is synced.
// A turn is short, so that a slow link, or a proxy that limits each connection, soon has them all under way.
const (
	lanes       = 2
	longestTurn = 400 * time.Millisecond
)

// turn is a blob's place in its lane. The nil turn never waits.
type turn struct {
	before *turn
	ended  chan struct{}
	once   sync.Once
}

// takeTurns queues the large ones among blobs, in their order. The caller starts them in that order, and ends every turn.
func takeTurns(blobs []*plannedBlob) map[*plannedBlob]*turn {
	turns := map[*plannedBlob]*turn{}
	var last [lanes]*turn
	for _, b := range blobs {
		if lane := len(turns) % lanes; b.Size > worthProbing {
			last[lane] = &turn{before: last[lane], ended: make(chan struct{})}
			turns[b] = last[lane]
		}
	}
	return turns
}

func (t *turn) await() {
	if t == nil {
		return
	}
	if t.before != nil {
		<-t.before.ended
	}
	time.AfterFunc(longestTurn, t.end)
}

func (t *turn) end() {
	if t != nil {
		t.once.Do(func() { close(t.ended) })
	}
}
