package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
)

// follower hashes an archive's files while they are being filled, so that no medium has to be read again for that.
// It is given the frame in order, and reads each blob in between as soon as that has matched its digest.
type follower struct {
	ctx   context.Context
	data  *parts
	blobs map[int64]*filling // by offset

	at   int64
	part hash.Hash
	sums []string
}

// follow begins the hashing. The function that it returns gives each file's SHA-256 in hex, once the fill has ended.
// After a fill that failed, ctx must be cancelled first.
func (f *filler) follow(ctx context.Context, l *Layout) func() ([]string, error) {
	w := &follower{ctx: ctx, data: &f.partial.data, blobs: map[int64]*filling{}, part: sha256.New()}
	for _, b := range f.blobs {
		w.blobs[b.offset] = b
	}
	ended := make(chan error, 1)
	go func() { ended <- l.frame(w) }()
	return func() ([]string, error) {
		err := <-ended
		return w.sums, err
	}
}

func (w *follower) WriteAt(data []byte, offset int64) (int, error) {
	if offset > w.at {
		select {
		case <-w.blobs[w.at].sound:
		case <-w.ctx.Done():
		}
		if err := copyInto(w.ctx, w, io.NewSectionReader(w.data, w.at, offset-w.at)); err != nil {
			return 0, err
		}
	}
	return w.Write(data)
}

func (w *follower) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(int64(len(rest)), w.data.partSize-w.at%w.data.partSize)
		w.part.Write(rest[:n])
		if rest, w.at = rest[n:], w.at+n; w.at%w.data.partSize == 0 || w.at == w.data.size {
			w.sums = append(w.sums, hex.EncodeToString(w.part.Sum(nil)))
			w.part.Reset()
		}
	}
	return len(data), nil
}
