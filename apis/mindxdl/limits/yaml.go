package limits

import (
	"fmt"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// maxYAMLPunctuation bounds the punctuation characters in a YAML document. Each value needs at least one, so this
// bounds the parser's memory.
const maxYAMLPunctuation = 100_000

// YAMLToJSON converts a document, unless that would be costly. With its aliases expanded, it may have maxBytes of text.
func YAMLToJSON(document []byte, maxBytes int) ([]byte, error) {
	punctuation := 0
	for _, character := range document {
		switch character {
		case ',', ':', '-', '?', '[', '{':
			punctuation++
		}
	}
	if punctuation > maxYAMLPunctuation {
		return nil, fmt.Errorf("YAML may have at most %d of the characters ,:-?[{ in it; send JSON", maxYAMLPunctuation)
	}

	// Parsing into a Node does not expand aliases.
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(document, &root); err != nil {
		return nil, err
	}
	left := yamlBudget{nodes: maxYAMLPunctuation, bytes: maxBytes}
	if !left.spend(&root) {
		return nil, fmt.Errorf("with its aliases expanded, YAML may have at most %d keys and values, and %d bytes",
			maxYAMLPunctuation, maxBytes)
	}
	return yaml.YAMLToJSON(document)
}

type yamlBudget struct{ nodes, bytes int }

// spend reports whether the budget covers a node and all that it expands to.
func (b *yamlBudget) spend(node *yamlv3.Node) bool {
	b.nodes--
	b.bytes -= len(node.Value)
	if b.nodes < 0 || b.bytes < 0 || node.Alias != nil && !b.spend(node.Alias) {
		return false
	}
	for _, child := range node.Content {
		if !b.spend(child) {
			return false
		}
	}
	return true
}
