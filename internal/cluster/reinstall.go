package cluster

import (
	"fmt"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

// maxReinstalls bounds the lines of a note, since a new mirror name changes every bundle.
const maxReinstalls = 10

// ReinstallNote says which installed versions do not get this publication's changes, and how to give them those. It is empty if there are none.
func ReinstallNote(pub *model.Publication, c *config.Config) string {
	ids := pub.Changes.Reinstall
	if len(ids) == 0 {
		return ""
	}
	placed, _ := place(pub, c) // Manifests reports a conflict
	lines := []string{"These versions changed under the same name, which OLM v0 does not notice. A cluster that has one installed gets the change with its next upgrade,",
		"or now if you run its command and apply its Subscription again. That restarts the operator, and keeps its CRDs and your resources."}
	for _, id := range ids[:min(len(ids), maxReinstalls)] {
		if namespace := placed.at[id.Package]; isSubdomain(id.Bundle) && namespace != "" { // safe to paste
			lines = append(lines, fmt.Sprintf("  %s: kubectl -n %s delete subscriptions.operators.coreos.com/%s csv/%[1]s", id.Bundle, namespace, label(id.Package)))
		} else {
			lines = append(lines, fmt.Sprintf("  %q: delete its Subscription and its ClusterServiceVersion", id.Bundle))
		}
	}
	if more := len(ids) - maxReinstalls; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; the report lists them all", more))
	}
	return strings.Join(lines, "\n")
}
