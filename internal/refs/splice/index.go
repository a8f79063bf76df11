package splice

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxUnindexed is the most pairs that a look-up reads one by one.
const maxUnindexed = 16

// ownValue returns a key's last value in the mapping itself, or else the value of its first merge key.
func ownValue(mapping *yaml.Node, key string) (value, merged *yaml.Node) {
	if len(mapping.Content) > 2*maxUnindexed {
		index := indexOf(mapping)
		at, found := slices.BinarySearchFunc(index.Content, key, func(entry *yaml.Node, key string) int { return strings.Compare(entry.Value, key) })
		if found {
			return index.Content[at].Alias, nil
		}
		return nil, index.Alias
	}
	for n := len(mapping.Content) - 2; n >= 0; n -= 2 {
		if k := mapping.Content[n]; k.Value == key {
			return mapping.Content[n+1], nil
		} else if k.Tag == "!!merge" {
			merged = mapping.Content[n+1]
		}
	}
	return nil, merged
}

// indexOf sorts a wide mapping's keys on first use, since aliases and duplicate keys can have it searched any number of times.
// The index is kept in the mapping's Alias, which only alias nodes use, so that a look-up needs nothing but the node.
// Each of its entries has a key as Value and that key's value as Alias. Its own Alias is the merge key's value.
func indexOf(mapping *yaml.Node) *yaml.Node {
	if mapping.Alias != nil {
		return mapping.Alias
	}
	index := &yaml.Node{}
	seen := map[string]bool{}
	for n := len(mapping.Content) - 2; n >= 0; n -= 2 {
		key, value := mapping.Content[n], mapping.Content[n+1]
		if !seen[key.Value] {
			seen[key.Value] = true
			index.Content = append(index.Content, &yaml.Node{Value: key.Value, Alias: value})
		}
		if key.Tag == "!!merge" {
			index.Alias = value
		}
	}
	slices.SortFunc(index.Content, func(a, b *yaml.Node) int { return strings.Compare(a.Value, b.Value) })
	mapping.Alias = index
	return index
}

// dropIndex must precede any change to a collection.
func dropIndex(collection *yaml.Node) { collection.Alias = nil }
