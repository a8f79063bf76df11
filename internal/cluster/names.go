package cluster

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func isLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// label turns any name into a DNS label, for an object and a file. A name that has
// to change gets a hash suffix, so that two never collide.
func label(name string) string {
	if isLabel(name) {
		return name
	}
	return hashed(name)
}

func hashed(name string) string {
	suffix := "-" + ref.Hex(ref.Digest([]byte(name)))[:10]
	stem := ref.Dashed(name)
	return strings.TrimLeft(strings.TrimRight(stem[:min(len(stem), validation.DNS1123LabelMaxLength-len(suffix))], "-")+suffix, "-")
}

// catalogName names the CatalogSource and the ClusterCatalog. OLM gives a
// Service the same name, so it must start with a letter.
func catalogName(c *config.Config) string {
	if c.Cluster.Name != "" {
		return c.Cluster.Name
	}
	name := config.Slug(c.Targets()[0])
	if name == "" || name[0] < 'a' {
		name = "catalog-" + name
	}
	return label(name)
}

// checkNames rejects names that the API server would reject later.
func checkNames(c *config.Config) error {
	const rule = "use at most 63 lower-case letters, digits and dashes"
	if name := catalogName(c); len(validation.IsDNS1035Label(name)) > 0 {
		return fault.Usagef("cluster.name %q is not a valid Service name: %s, starting with a letter", name, rule)
	}
	namespaces := append([]string{c.Cluster.Namespace}, c.Cluster.Proxy.Namespaces...)
	for _, pkg := range c.Packages {
		if pkg.Namespace != "" {
			namespaces = append(namespaces, pkg.Namespace)
		}
	}
	for _, namespace := range namespaces {
		if !isLabel(namespace) {
			return fault.Usagef("%q in the config is not a valid namespace name: %s", namespace, rule)
		}
	}
	if secret := c.Cluster.PullSecret; secret != "" && !isSubdomain(secret) {
		return fault.Usagef("cluster.pullSecret %q is not a valid Secret name: use lower-case letters, digits, dashes and dots", secret)
	}
	return nil
}
