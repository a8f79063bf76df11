package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Catalog is a CatalogSource that OLM is not connected to, or a ClusterCatalog that catalogd cannot pull.
type Catalog struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Image   string `json:"image,omitempty"`
	State   string `json:"state"`
	Message string `json:"message,omitempty"` // catalogd's
	Next    string `json:"next"`
}

func (d *doctor) isOnMirror(image string) bool {
	name, err := ref.Parse(image)
	return err == nil && name.Host == d.config.Layout().PullAs.Host
}

func (d *doctor) addCatalogSource(catalog catalogSource) {
	state := catalog.Status.ConnectionState.LastObservedState
	if state == "READY" || state == "IDLE" {
		return
	}
	next := "while OLM cannot reach a CatalogSource in its global namespace, no Subscription resolves; " + removeCatalog(catalog.Metadata)
	if d.isOnMirror(catalog.Spec.Image) {
		next = "if its image is listed as failing, fix that; else wait for it to start, or read its pod's log"
	}
	d.Catalogs = append(d.Catalogs, Catalog{Kind: "CatalogSource", Name: catalog.Metadata.String(),
		Image: cmp.Or(catalog.Spec.Image, catalog.Spec.Address), State: cmp.Or(state, "never connected"), Next: next})
}

// openShiftCatalogs come back when they are deleted.
var openShiftCatalogs = []string{"certified-operators", "community-operators", "redhat-marketplace", "redhat-operators"}

func removeCatalog(m metadata) string {
	const unreachable = "if the cluster cannot reach it, "
	deleteIt := fmt.Sprintf("kubectl -n %s delete catalogsource %s", m.Namespace, m.Name)
	switch {
	case len(validation.IsDNS1123Label(m.Namespace))+len(validation.IsDNS1123Subdomain(m.Name)) > 0: // not safe to paste
		return unreachable + "delete the CatalogSource"
	case m.Namespace == "openshift-marketplace" && slices.Contains(openShiftCatalogs, m.Name):
		return unreachable + `turn off OpenShift's catalogs: oc patch operatorhub cluster --type merge -p '{"spec": {"disableAllDefaultSources": true}}'`
	case m.Name == cluster.DefaultCatalogSource:
		return "it comes with OLM; " + unreachable + "apply recatalog manifests --only default-catalogs, or delete it: " + deleteIt
	}
	return unreachable + "delete it: " + deleteIt
}

func (d *doctor) addClusterCatalog(catalog clusterCatalog) {
	found := Catalog{Kind: "ClusterCatalog", Name: catalog.Metadata.String(), Image: catalog.Spec.Source.Image.Ref, State: "not serving"}
	isServing := false
	for _, condition := range catalog.Status.Conditions {
		switch {
		case condition.Type == "Serving" && condition.Status == "True":
			isServing, found.State = true, "serving an earlier image"
		case condition.Type == "Progressing" && condition.Reason != "Succeeded":
			found.Message = logging.Redact(condition.Message)
		}
	}
	if isServing && found.Message == "" || catalog.Spec.AvailabilityMode == "Unavailable" {
		return
	}
	found.Next = "it fails each ClusterExtension that has no selector; those of recatalog manifests have one. If the cluster cannot reach it, set its spec.availabilityMode to Unavailable"
	if d.isOnMirror(found.Image) {
		found.Next = "unless it is still starting, give catalogd and operator-controller the mirror's pull secret and CA; they use neither the node's nor its mirror rules"
	}
	d.Catalogs = append(d.Catalogs, found)
}
