package splice

import "go.yaml.in/yaml/v3"

// maxMerged bounds the mappings that one look-up searches through merge keys.
const maxMerged = 64

// String makes a string scalar.
func String(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

// Mapping makes a mapping of strings from keys and values in turn.
func Mapping(pairs ...string) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range pairs {
		mapping.Content = append(mapping.Content, String(s))
	}
	return mapping
}

// Copy makes a new node, which can go into any File, from one that holds no alias.
func Copy(n *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, Copy(child))
	}
	return copied
}

// IsNew says whether a node was made rather than parsed.
func IsNew(n *yaml.Node) bool { return n.Line == 0 }

// Resolve follows an alias to its anchor.
func Resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Get returns the value below a path of keys, or nil. As in Kubernetes, the
// last of duplicate keys wins, and aliases and merge keys are followed.
func Get(n *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		budget := maxMerged
		n = lookUp(Resolve(n), key, &budget)
	}
	return Resolve(n)
}

func lookUp(mapping *yaml.Node, key string, budget *int) *yaml.Node {
	*budget--
	if *budget < 0 || mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	value, merged := ownValue(mapping, key)
	if value != nil {
		return value
	}
	merged = Resolve(merged)
	if merged == nil || merged.Kind != yaml.SequenceNode {
		return lookUp(merged, key, budget)
	}
	for _, source := range merged.Content {
		if value := lookUp(Resolve(source), key, budget); value != nil || *budget <= 0 {
			return value
		}
	}
	return nil
}

// Text returns the scalar below a path of keys, or "" if it is absent or null.
func Text(n *yaml.Node, path ...string) string {
	n = Get(n, path...)
	if n != nil && n.Kind == yaml.ScalarNode && n.Tag != "!!null" {
		return n.Value
	}
	return ""
}

// Items returns the items of the list below a path of keys, which may be aliases.
func Items(n *yaml.Node, path ...string) []*yaml.Node {
	n = Get(n, path...)
	if n != nil && n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return nil
}

// IsMapping says whether n is a mapping, and not nil.
func IsMapping(n *yaml.Node) bool { return n != nil && n.Kind == yaml.MappingNode }
