package splice

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxUnindexed is the most pairs that a look-up reads one by one.
const maxUnindexed = 16

// maxSlowLookUps is how often a wider mapping is read so too. Most are searched once or twice, which costs less than sorting.
const maxSlowLookUps = 8

// ownValue returns a key's last value in the mapping itself, or else the value of its first merge key.
func ownValue(mapping *yaml.Node, key string) (value, merged *yaml.Node) {
	if index := indexOf(mapping); index != nil {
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

// indexOf sorts a wide mapping's keys once it is searched often, since aliases and duplicate keys can have it searched any number of times.
// The index is kept in the mapping's Alias, which only alias nodes use, so that a look-up needs nothing but the node.
// Each of its entries has a key as Value and that key's value as Alias. Its own Alias is the merge key's value.
// Its Line counts the look-ups, and until there are enough indexOf returns nil.
func indexOf(mapping *yaml.Node) *yaml.Node {
	if len(mapping.Content) <= 2*maxUnindexed {
		return nil
	}
	if mapping.Alias == nil {
		mapping.Alias = &yaml.Node{}
	}
	index := mapping.Alias
	if index.Content != nil {
		return index
	}
	if index.Line++; index.Line <= maxSlowLookUps {
		return nil
	}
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
	return index
}

// dropIndex must precede any change to a collection.
func dropIndex(collection *yaml.Node) { collection.Alias = nil }
