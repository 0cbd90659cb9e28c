// Package estate describes what runs on a Supervisor and in its clusters, for the inventory and the plan.
// Package upgrade reads it. Neither of those needs to know an API server.
package estate

// Usage is every place where a Supervisor or one of its clusters names something in a registry.
type Usage struct {
	Supervisor string
	Clusters   int
	Uses       []Use
	// Gaps are the reads that failed. With any, what is not in Uses may be in use all the same.
	Gaps []Gap
}

// Use is one object's reference to an image, a bundle or a chart.
type Use struct {
	// Cluster is NAMESPACE/NAME, or "" for the Supervisor. Object is KIND/NAMESPACE/NAME.
	Cluster, Object string
	// Reference is as the object has it, and Outside holds the names that it may have from here.
	Reference string
	Outside   []string
	// Digest is set where the object pins one.
	Digest string
	Reach  Reach
	// IsService is set for the bundle of an installed Supervisor Service, which the Supervisor verifies.
	IsService bool
}

// Reach says how much a reference names.
type Reach int

// The reaches.
const (
	OneArtifact Reach = iota
	// AnyTag is a repository whose tag is chosen when it is fetched.
	AnyTag
	// AllBeneath is a Helm repository, with its charts and their images.
	AllBeneath
)

// Gap is a read that failed. Cluster is "" for the Supervisor, and Resource is "" for a whole server.
type Gap struct {
	Cluster, Resource, Detail string
	Refused                   bool
}
