package report

// Kit sums up a kit that was built, verified or loaded.
type Kit struct {
	// Digest is the SHA-256 of kit.json, as sha256:HEX. A build's dry run has none.
	Digest string `json:"digest,omitempty"`
	// Bytes is the size of all the items on the medium.
	Bytes int64     `json:"bytes"`
	Items []KitItem `json:"items"`
}

// KitItem is one thing that a kit holds.
type KitItem struct {
	// Kind is "bundle", "chart", "image", "file" or "yaml".
	Kind string `json:"kind"`
	// Name is a registry reference, or a file's name.
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}
