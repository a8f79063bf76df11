package fault

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that is the fewest edits from name, or "" if none is known.
func Nearest(name string, known []string) string {
	const longest = 256 // the distance costs the product of the lengths
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), longest)]) }
	best, least := "", 0
	for _, candidate := range known {
		cost := 2 * levenshtein.ComputeDistance(fold(name), fold(candidate))
		if len(name) >= 3 && strings.Contains(fold(candidate), fold(name)) {
			cost = min(cost, 3) // "eck" means elastic-cloud-eck, though many names are fewer edits away
		}
		if best == "" || cost < least {
			best, least = candidate, cost
		}
	}
	return best
}
