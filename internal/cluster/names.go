package cluster

import (
	"regexp"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const maxLabel = 63

var (
	dnsLabel    = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	dnsName     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	notAlphaNum = regexp.MustCompile(`[^a-z0-9]+`)
)

// label makes any name fit for an object and a file. A name that has to change
// gains a hash, so that two never become one.
func label(name string) string {
	if dnsLabel.MatchString(name) {
		return name
	}
	return hashed(name)
}

func hashed(name string) string {
	suffix := "-" + ref.Hex(ref.Digest([]byte(name)))[:10]
	stem := dashed(name)
	return strings.TrimLeft(strings.TrimRight(stem[:min(len(stem), maxLabel-len(suffix))], "-")+suffix, "-")
}

func dashed(name string) string {
	return strings.Trim(notAlphaNum.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

// catalogName names the CatalogSource and the ClusterCatalog. OLM gives a
// Service the same name, so it must start with a letter.
func catalogName(c *config.Config) string {
	if c.Cluster.Name != "" {
		return c.Cluster.Name
	}
	name, tag := c.CatalogName()
	if tag != "latest" {
		name += "-" + tag
	}
	name = dashed(name)
	if name == "" || name[0] < 'a' {
		name = "catalog-" + name
	}
	return label(name)
}

// checkNames refuses names that the cluster would refuse later.
func checkNames(c *config.Config) error {
	const rule = "use at most 63 lower-case letters, digits and dashes"
	if name := catalogName(c); !dnsLabel.MatchString(name) || name[0] < 'a' {
		return fault.Usagef("cluster.name %q cannot name a Service: %s, starting with a letter", name, rule)
	}
	namespaces := append([]string{c.Cluster.Namespace}, c.Cluster.Proxy.Namespaces...)
	for _, pkg := range c.Packages {
		if pkg.Namespace != "" {
			namespaces = append(namespaces, pkg.Namespace)
		}
	}
	for _, namespace := range namespaces {
		if !dnsLabel.MatchString(namespace) {
			return fault.Usagef("%q in the config cannot name a namespace: %s", namespace, rule)
		}
	}
	if secret := c.Cluster.PullSecret; secret != "" && !dnsName.MatchString(secret) {
		return fault.Usagef("cluster.pullSecret %q cannot name a Secret: use lower-case letters, digits, dashes and dots", secret)
	}
	return nil
}
