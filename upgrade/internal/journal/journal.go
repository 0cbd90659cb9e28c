// Package journal keeps the record of what a fix changed, so that it can be continued and undone.
// The format is described in docs/formats.md. Every later release must still read version 1.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
)

const (
	format  = "vks-airlock-journal"
	version = 1
)

// Journal is the record of one check's fixes on one Supervisor, over any number of runs.
type Journal struct {
	Format     string `json:"format"`
	Version    int    `json:"version"`
	Check      string `json:"check"`
	Supervisor string `json:"supervisor"`
	// Unfinished are the tasks that have begun to write and not reached their end.
	Unfinished []Task  `json:"unfinished,omitempty"`
	Entries    []Entry `json:"entries"`

	path string
}

// Task names the work on one cluster, or with no cluster on the service.
type Task struct {
	Cluster string `json:"cluster,omitempty"`
	// Variant tells apart work that must not continue each other, such as two strategies.
	Variant string `json:"variant,omitempty"`
}

// Read opens the journal at path. Every error is an input error.
func Read(path string) (*Journal, error) {
	data, err := userfile.ReadText(path, userfile.SnapshotLimit)
	if err != nil {
		return nil, err
	}
	j := &Journal{path: path}
	err = json.Unmarshal(data, j)
	const which = "give the file that upgrade fix --apply wrote, copied whole"
	switch {
	case j.Format == format && j.Version > version:
		return nil, problem.WithNext(problem.Input("%s is a journal of format version %d, and this program reads up to %d", path, j.Version, version),
			"use the release of vks-airlock that wrote it")
	case err != nil:
		return nil, problem.WithNext(problem.Input("%s is not a journal, or is damaged: %w", path, err), which)
	case j.Format != format || j.Version < 1 || j.Check == "":
		return nil, problem.WithNext(problem.Input("%s is not a journal", path), which)
	}
	for i, entry := range j.Entries {
		if err := entry.validate(); err != nil {
			return nil, problem.WithNext(problem.Input("%s is damaged: entry %d %w", path, i+1, err), which)
		}
	}
	return j, nil
}

// Is reports whether the file at path is a journal, also a damaged one or one of a later release.
func Is(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := userfile.ReadText(path, userfile.SnapshotLimit)
	return err == nil && bytes.Contains(data, []byte(`"`+format+`"`)) && regexp.MustCompile(`"format"\s*:\s*"`+format+`"`).Match(data)
}

// Continue returns the journal at path, or an empty one if there is no such file. It writes nothing.
func Continue(path, check, supervisor string) (*Journal, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return &Journal{Format: format, Version: version, Check: check, Supervisor: supervisor, path: path}, nil
	}
	j, err := Read(path)
	if err != nil {
		return nil, problem.WithNext(err, "name another file with --journal; this one was left as it is")
	}
	if j.Check != check || j.Supervisor != supervisor {
		return nil, problem.WithNext(problem.Input("%s is the journal of the fix %s on %s, not of %s on %s", path, j.Check, j.Supervisor, check, supervisor),
			"name another file with --journal")
	}
	return j, nil
}

// Lock keeps other runs off the journal at path until release is called. The system frees the lock of a killed process.
func Lock(path string) (release func(), err error) {
	if err := userfile.CheckOutput("--journal", path); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	switch held, err := lock.TryLock(); {
	case err != nil:
		return nil, problem.WithNext(problem.Input("the journal %s cannot be written: %w", path, err), "give --journal a path in a directory that you can write to")
	case !held:
		return nil, problem.WithNext(fmt.Errorf("another run is using the journal %s", path), "let it end, then run this command again")
	}
	return func() {
		// Unix must remove the file while it is held, and Windows can only do so afterwards.
		removed := os.Remove(lock.Path()) == nil
		_ = lock.Unlock()
		if !removed {
			_ = os.Remove(lock.Path())
		}
	}, nil
}

// Path is the journal's absolute path, which stays right in a command that is run elsewhere.
func (j *Journal) Path() string {
	if absolute, err := filepath.Abs(j.path); err == nil {
		return absolute
	}
	return j.path
}

// Save syncs the journal to disk in one step, readable by its owner alone.
func (j *Journal) Save() error {
	data, err := json.MarshalIndent(j, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the journal: %w", err)
	}
	return userfile.Write(j.path, append(data, '\n'), 0o600)
}

// Intend saves a write that is about to be made, and returns its index.
func (j *Journal) Intend(task Task, entry Entry) (int, error) {
	if !j.IsUnfinished(task) {
		j.Unfinished = append(j.Unfinished, task)
	}
	entry.Task, entry.State, entry.Time = task, Intended, time.Now().UTC().Truncate(time.Second)
	j.Entries = append(j.Entries, entry)
	return len(j.Entries) - 1, j.Save()
}

// IsUnfinished reports whether an earlier run stopped part-way through task.
func (j *Journal) IsUnfinished(task Task) bool { return slices.Contains(j.Unfinished, task) }

// Finish records that no work on the cluster is to be continued.
func (j *Journal) Finish(cluster string) error {
	before := len(j.Unfinished)
	if j.Unfinished = slices.DeleteFunc(j.Unfinished, func(t Task) bool { return t.Cluster == cluster }); len(j.Unfinished) == before {
		return nil
	}
	return j.Save()
}
