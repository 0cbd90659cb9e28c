package source

import (
	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/report"
)

// KitIndex is the file that makes a directory a kit.
const KitIndex = "kit.json"

// Set is the items of a kit, which its caller has opened and will close. They belong together:
// a copy writes nothing unless the plan of every one holds.
type Set struct {
	// HasVCenter is set where vcenter register can take the place of the steps by hand.
	HasVCenter bool
	Items      []*Item
	// Client has opened them. It is nil where all are archives.
	Client *bundle.Client
	// Site is the registry that the items' Elsewhere is about.
	Site string
	// OtherBytes is the room that the caller needs beside the archives.
	OtherBytes int64
	// Planned is called when every plan holds, before the first write, and in a dry run too. Its error stops the copy.
	Planned func() error
	// YAMLs are those that the caller writes after a push, in the order in which they are to be used.
	YAMLs []WrittenYAML
}

// WrittenYAML is a YAML that names the destination. One without Packages is a repository of add-ons or packages.
type WrittenYAML struct {
	Path     string
	Packages []catalog.Package
	// Unfinished says what a person must still put into it, if anything.
	Unfinished string
}

// Passage is what the steps of a Set tell each other about one item.
type Passage struct {
	// FileName is the name of the archive to write.
	FileName string
	// Elsewhere has, by digest, the paths at which the site's registry held a layer. An export leaves those layers out,
	// and a push looks for them there.
	Elsewhere map[string][]string

	// Judged is set by verify. A copy takes it in the place of its own checks of the source.
	Judged *report.Report

	// Image is how the Supervisor names the copy in a registry. It is set with the plan, as are the archive's Size
	// and the layers that are LeftOut.
	Image   string
	Size    int64
	LeftOut []string
	// Sums has the SHA-256, in hex, of the written archive or of each of its parts.
	Sums []string
}
