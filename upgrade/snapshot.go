package upgrade

import (
	"time"

	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// Snapshot is what a gate read from a site at one moment, and what it could not read. It holds no credentials.
type Snapshot struct {
	data *snapshot.Snapshot
	// opened is set when the snapshot came from files, and so has an age.
	opened bool
}

// Open reads a snapshot that Save wrote, or files and folders of kubectl get -o yaml or -o json. It dials nothing.
func Open(paths ...string) (*Snapshot, error) {
	data, err := snapshot.Open(paths...)
	if err != nil {
		return nil, err
	}
	return &Snapshot{data: data, opened: true}, nil
}

// Save replaces the file at path with the snapshot, readable by its owner alone.
func (s *Snapshot) Save(path string) error {
	data, err := s.data.Marshal()
	if err != nil {
		return err
	}
	return userfile.Write(path, data, 0o600)
}

// Time is when the site was read. For a dump it is the time of the newest file.
func (s *Snapshot) Time() time.Time { return s.data.Time }
