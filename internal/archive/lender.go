package archive

import (
	"context"
	"io"
)

// Lender is an archive of the same job that fetches a blob which others need too. They copy it from there.
// A lender must be begun before its borrowers, and cannot borrow from them.
type Lender struct {
	path  string
	ended chan struct{}
}

// NewLender stands for the archive that is about to be written to path.
func NewLender(path string) *Lender { return &Lender{path, make(chan struct{})} }

// End lets the borrowers go on, however the writing ended. What they do not find they fetch.
func (l *Lender) End() { close(l.ended) }

// loans are the lenders that one borrower has opened. One that could not be opened is nil.
type loans map[*Lender]*Archive

func (open loans) await(ctx context.Context, lender *Lender, blob Blob) *io.SectionReader {
	if _, isKnown := open[lender]; !isKnown {
		select {
		case <-lender.ended:
			open[lender], _ = Open(lender.path)
		case <-ctx.Done():
		}
	}
	return open[lender].holding(blob)
}

func (open loans) close() {
	for _, lent := range open {
		if lent != nil {
			lent.Close()
		}
	}
}

// holding returns a blob's entry if that has its size. A nil archive holds nothing.
func (a *Archive) holding(blob Blob) *io.SectionReader {
	if a == nil {
		return nil
	}
	if entry := a.Blob(blob.Digest); entry != nil && entry.Size() == blob.Size {
		return entry
	}
	return nil
}
