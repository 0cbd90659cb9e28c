package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
)

const (
	journalFormat  = "vks-airlock-prune-journal"
	journalVersion = 1
)

// journal remembers what a release led to, since nothing in the registry does once its root is gone.
// It only nominates: each run judges afresh whether a digest may go. docs/prune.md describes the format.
type journal struct {
	Format   string          `json:"format"`
	Version  int             `json:"version"`
	Registry string          `json:"registry"`
	Releases []*journalEntry `json:"releases"`

	path string
}

type journalEntry struct {
	Repository string    `json:"repository"`
	Tags       []string  `json:"tags,omitempty"`
	Digest     string    `json:"digest"`
	Time       time.Time `json:"time"`
	Archives   []string  `json:"archives,omitempty"`
	// Delete holds digests in Repository, in the order in which they go.
	Delete   []string `json:"delete"`
	Finished bool     `json:"finished"`
}

// inFileName leaves nothing in a name that a file system refuses.
var inFileName = strings.NewReplacer("/", "-", ":", "-", "[", "", "]", "")

func defaultJournal(project string) string {
	return "vks-airlock-prune-" + inFileName.Replace(project) + ".journal.json"
}

// openJournal returns the journal at path, or an empty one if there is no such file. It writes nothing.
func openJournal(path, project string) (*journal, error) {
	j := &journal{Format: journalFormat, Version: journalVersion, Registry: project, path: path}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return j, nil
	case err == nil && !info.Mode().IsRegular():
		return nil, problem.Input("--journal %s is no regular file, so it could not be read back", path)
	}
	if err := j.read(project); err != nil {
		return nil, problem.WithNext(err, "name another file with --journal; this one was left as it is")
	}
	return j, nil
}

func (j *journal) read(project string) error {
	data, err := userfile.ReadText(j.path, userfile.SnapshotLimit)
	if err != nil {
		return err
	}
	*j = journal{path: j.path}
	switch err = json.Unmarshal(data, j); {
	case j.Format == journalFormat && j.Version > journalVersion:
		return problem.Input("%s is a journal of format version %d, and this program reads up to %d", j.path, j.Version, journalVersion)
	case err != nil || j.Format != journalFormat || j.Version < 1:
		return problem.Input("%s is not a journal of prune, or is damaged", j.path)
	case j.Registry != project:
		return problem.Input("%s is the journal of %s, not of %s", j.path, j.Registry, project)
	}
	for i, entry := range j.Releases {
		if entry == nil || !isInside(entry.Repository, project) || !oci.IsDigest(entry.Digest) ||
			slices.ContainsFunc(entry.Delete, func(digest string) bool { return !oci.IsDigest(digest) }) {
			return problem.Input("%s is damaged: release %d does not name digests in %s", j.path, i+1, project)
		}
	}
	return nil
}

func (e *journalEntry) path() string {
	_, path, _ := strings.Cut(e.Repository, "/")
	return path
}

// knows reports whether an earlier run set out to delete this release.
func (j *journal) knows(path, tagOrDigest string) bool {
	return slices.ContainsFunc(j.Releases, func(entry *journalEntry) bool {
		return entry.path() == path && (entry.Digest == tagOrDigest || slices.Contains(entry.Tags, tagOrDigest))
	})
}

// intend saves what is about to be deleted of a target, in place of what was once said of the same release.
func (j *journal) intend(t *target) error {
	entry := &journalEntry{Repository: t.Repository, Tags: t.Tags, Digest: t.Digest, Time: time.Now().UTC().Truncate(time.Second), Archives: t.archives, Delete: t.goes}
	j.Releases = append(slices.DeleteFunc(j.Releases, t.isIn), entry)
	return j.save()
}

func (t *target) isIn(entry *journalEntry) bool {
	return entry.path() == t.repo.path && entry.Digest == t.Digest
}

// finish records that nothing is left to do for the targets.
func (j *journal) finish(targets []*target) error {
	for _, t := range targets {
		j.Releases[slices.IndexFunc(j.Releases, t.isIn)].Finished = true
	}
	return j.save()
}

func (j *journal) save() error {
	data, err := json.MarshalIndent(j, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the journal: %w", err)
	}
	return problem.WithNext(userfile.Write(j.path, append(data, '\n'), 0o600), "give --journal a path in a directory that you can write to")
}

// absolutePath stays right in a command that is run elsewhere.
func (j *journal) absolutePath() string {
	absolute, err := filepath.Abs(j.path)
	if err != nil {
		return j.path
	}
	return absolute
}
