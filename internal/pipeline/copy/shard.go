package copy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// inShard says which repositories are a shard's. A repository goes to one shard
// only, since its images share the most layers; the largest are assigned first.
func inShard(plan *workspace.Plan, shard workspace.Shard) func(path string) bool {
	weights := map[string]int{}
	for _, t := range plan.Copies {
		weights[t.Path] += 1 + len(t.Children)
	}
	paths := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b)) })
	loads, owners := make([]int, shard.Count), map[string]int{}
	for _, path := range paths {
		lightest := slices.Index(loads, slices.Min(loads))
		loads[lightest] += weights[path]
		owners[path] = lightest
	}
	return func(path string) bool { return owners[path] == shard.Index-1 } // the first takes files, and tags of images that are not copied
}
