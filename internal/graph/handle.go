package graph

// Handle is the underlying type of bundle.Graph. It lets a graph pass through the public API
// without making its fields part of that API.
type Handle struct{ graph *Graph }

// Handle wraps g.
func (g *Graph) Handle() *Handle { return &Handle{g} }

// Of returns the graph behind a bundle.Graph, or nil for nil.
func Of[H ~struct{ graph *Graph }](handle *H) *Graph {
	if handle == nil {
		return nil
	}
	return Handle(*handle).graph
}
