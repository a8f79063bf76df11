package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

type clusterExtensionSpec struct {
	Namespace      string `yaml:"namespace"`
	ServiceAccount struct {
		Name string `yaml:"name"`
	} `yaml:"serviceAccount"`
	Source struct {
		Type    string `yaml:"sourceType"`
		Catalog struct {
			Package  string   `yaml:"packageName"`
			Channels []string `yaml:"channels,omitempty"`
			Selector struct {
				Labels map[string]string `yaml:"matchLabels"`
			} `yaml:"selector"`
		} `yaml:"catalog"`
	} `yaml:"source"`
	Install struct {
		Preflight struct {
			CRDSafety struct {
				Enforcement string `yaml:"enforcement"`
			} `yaml:"crdUpgradeSafety"`
		} `yaml:"preflight"`
	} `yaml:"install,omitempty"`
}

// rbacName is a role or a subject in a binding.
type rbacName struct {
	APIGroup  string `yaml:"apiGroup,omitempty"`
	Kind      string `yaml:"kind"`
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace,omitempty"`
}

// clusterExtensions returns one file per package. That of a package which OLM v1 cannot install has only the reason.
func clusterExtensions(pub *model.Publication, c *config.Config) (files []file) {
	for _, pkg := range pub.Packages {
		if len(pkg.Bundles) > 0 {
			files = append(files, clusterExtension(pkg, c))
		}
	}
	return files
}

func clusterExtension(pkg model.Package, c *config.Config) file {
	name := label(pkg.Name)
	f := file{kind: ClusterExtensions, pkg: pkg.Name}
	support, why := pkg.Head().OLMv1()
	if !isSubdomain(pkg.Name) {
		support, why = model.Unsupported, []string{"OLM v1 takes only a package name that is a DNS subdomain"}
	}
	if support == model.Unsupported {
		f.warning = fmt.Sprintf("%s has no ClusterExtension: %s", name, strings.Join(why, "; "))
		f.notes = []string{f.warning + "."}
		return f
	}
	if support != model.Supported {
		f.warning = fmt.Sprintf("OLM v1 may refuse %s: %s", name, strings.Join(why, "; "))
		f.notes = []string{f.warning + "."}
	}

	namespace, account := extensionNamespace(pkg, c), label(name+"-installer")
	spec := clusterExtensionSpec{Namespace: namespace}
	spec.ServiceAccount.Name = account
	spec.Source.Type = "Catalog"
	spec.Source.Catalog.Package = pkg.Name
	// With no selector, one unreachable ClusterCatalog would fail it.
	spec.Source.Catalog.Selector.Labels = map[string]string{"olm.operatorframework.io/metadata.name": catalogName(c)}
	f.notes = append(f.notes, fmt.Sprintf("The ServiceAccount %s is cluster-admin, since OLM v1 before 1.11 installs with its rights.", account))
	if isSubdomain(pkg.DefaultChannel) {
		spec.Source.Catalog.Channels = []string{pkg.DefaultChannel}
	} else {
		f.notes = append(f.notes, "It follows every channel, since OLM v1 does not take the default channel's name.")
	}
	switch {
	case slices.ContainsFunc(pkg.Bundles, (*model.Bundle).AddsCRDDefault):
		spec.Install.Preflight.CRDSafety.Enforcement = "None"
		f.notes = append(f.notes, "The CRD upgrade safety check is off, since it would refuse the new defaults that recatalog gives each version.")
	case slices.ContainsFunc(pkg.Bundles, (*model.Bundle).RewritesCRD):
		f.notes = append(f.notes, "A CRD's default names the mirror. If OLM v1 refuses an upgrade that changes it, set "+model.CRDSafetySetting+".")
	}
	if secret := c.Cluster.PullSecret; secret != "" {
		f.notes = append(f.notes, secretNote(secret, namespace))
	}
	if proxy := c.Cluster.Proxy; proxy.HTTP != "" || proxy.HTTPS != "" {
		f.notes = append(f.notes, "cluster.proxy does not apply: a ClusterExtension sets no variables.")
	}
	f.objects = []object{
		namespaceObject(namespace),
		{APIVersion: "v1", Kind: "ServiceAccount", Metadata: metadata{Name: account, Namespace: namespace}},
		{
			APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRoleBinding", Metadata: metadata{Name: "recatalog-" + account},
			RoleRef:  rbacName{APIGroup: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacName{{Kind: "ServiceAccount", Name: account, Namespace: namespace}},
		},
		newObject("olm.operatorframework.io/v1", "ClusterExtension", metadata{Name: name}, spec),
	}
	return f
}

// extensionNamespace is never one that OLM shares among operators, since whoever runs a pod there can use the installer's rights.
func extensionNamespace(pkg model.Package, c *config.Config) string {
	builtIn, _ := builtInGroups(c)
	candidates := slices.DeleteFunc([]string{pkg.Head().Install.Namespace, label(pkg.Name)}, func(namespace string) bool {
		return !mayChoose(namespace, c) || builtIn[namespace] != nil || namespace == "olmv1-system"
	})
	return cmp.Or(c.Package(pkg.Name).Namespace, cmp.Or(candidates...), hashed("operator-"+pkg.Name))
}

func isSubdomain(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
