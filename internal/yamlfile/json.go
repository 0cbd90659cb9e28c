package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

const maxJSONDepth = 10000

// parseJSON exists because JSON is not quite YAML: tools write several objects in a row, and escapes that YAML lacks.
func (f *File) parseJSON() ([]*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(f.text))
	decoder.UseNumber()
	at := newCursor(f.text)
	top := &yaml.Node{}
	open := []*yaml.Node{top}
	for tokens := 0; ; tokens++ {
		next := bytes.TrimLeft(f.text[decoder.InputOffset():], " \t\r\n,:")
		for at.offset < len(f.text)-len(next) {
			at.advance()
		}
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && len(open) == 1:
			return top.Content, nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, f.errorAt(at.line, "not valid JSON: the file is cut short")
		case err != nil:
			return nil, f.errorAt(at.line, "not valid JSON: %v", err)
		// Values in a row need no comma between them, so CheckEntries does not see them.
		case tokens > 4*maxEntries || len(top.Content) > maxEntries:
			return nil, tooManyEntries(f.name)
		case len(open) > maxJSONDepth:
			return nil, f.errorAt(at.line, "nested deeper than the limit of %d levels", maxJSONDepth)
		case token == json.Delim('}'), token == json.Delim(']'):
			open = open[:len(open)-1]
			continue
		}
		node := jsonNode(token)
		node.Line, node.Column = at.line, at.column
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
}

func jsonNode(token json.Token) *yaml.Node {
	switch token {
	case json.Delim('{'):
		return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	case json.Delim('['):
		return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	if text, ok := token.(string); ok {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}
