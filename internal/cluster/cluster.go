// Package cluster writes the manifests and the node config that a cluster needs to
// install from a publication. They depend on only the publication and the config.
package cluster

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// Kind says what a Manifest is for.
type Kind string

// The kinds.
const (
	DefaultCatalogs   Kind = "default-catalogs"
	CatalogSource     Kind = "catalogsource"
	ClusterCatalog    Kind = "clustercatalog"
	Subscriptions     Kind = "subscriptions"
	ClusterExtensions Kind = "clusterextensions"
	AdmissionPolicy   Kind = "admission-policy"
	IDMS              Kind = "idms"
	ITMS              Kind = "itms"
)

// Kinds lists them in the order that Manifests returns them.
var Kinds = []Kind{DefaultCatalogs, CatalogSource, ClusterCatalog, Subscriptions, ClusterExtensions, AdmissionPolicy, IDMS, ITMS}

// Manifest is one file, which may hold several objects.
type Manifest struct {
	Kind    Kind
	Package string // set for Subscriptions and ClusterExtensions
	Path    string // below publish/, with slashes; safe for any package name
	YAML    []byte
	Warning string // why it may not work, or has no objects

	notes   []string
	objects []object
}

// Options are the choices that are not in the config.
type Options struct {
	AdmissionAPI string // "v1" (the default) or "v1beta1"
	ByDigest     bool   // name the catalog by its digest, so that a cluster changes only when it is given new manifests
}

// Manifests returns every file to apply to the cluster.
func Manifests(pub *model.Publication, c *config.Config, o Options) ([]Manifest, error) {
	o.AdmissionAPI = cmp.Or(o.AdmissionAPI, "v1")
	if o.AdmissionAPI != "v1" && o.AdmissionAPI != "v1beta1" {
		return nil, fault.Usagef("unknown admission API %q: use v1 for Kubernetes 1.36 or later, or v1beta1 for 1.34 and 1.35", o.AdmissionAPI)
	}
	if err := checkNames(c); err != nil {
		return nil, err
	}
	placed, err := place(pub, c)
	if err != nil {
		return nil, err
	}
	policy, err := admissionPolicy(pub, c, o.AdmissionAPI)
	if err != nil {
		return nil, err
	}
	image := c.PulledCatalog()
	if o.ByDigest {
		image = image.At(pub.Catalog.Digest)
	}
	files := slices.Concat([]file{defaultCatalogs(image, pub, c), catalogSource(catalogName(c), image, pub, c), clusterCatalog(image, c)},
		subscriptions(placed), clusterExtensions(pub, c), []file{policy}, mirrorSets(pub, c))
	if pub.Source.Catalog == config.NoSource { // there is nothing for OLM to read
		files = append([]file{policy}, mirrorSets(pub, c)...)
	}
	manifests := make([]Manifest, len(files))
	for n, f := range files {
		manifests[n], err = f.render()
		if err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

// SubscriptionNote names the packages whose Subscriptions may not work. It is empty if there are none.
func SubscriptionNote(pub *model.Publication, c *config.Config) string {
	placed, err := place(pub, c)
	if err != nil { // Manifests reports it
		return ""
	}
	files := slices.DeleteFunc(subscriptions(placed), func(f file) bool { return f.warning == "" })
	if len(files) == 0 {
		return ""
	}
	return "These Subscriptions may not work, for reasons that recatalog manifests gives: " + strings.Join(model.Convert(files, func(f file) string { return label(f.pkg) }), ", ")
}

// SecretNote tells where cluster.pullSecret must be created. It is empty if there is no such Secret.
func SecretNote(pub *model.Publication, c *config.Config) string {
	namespaces := SecretNamespaces(pub, c)
	if len(namespaces) == 0 {
		return ""
	}
	note := fmt.Sprintf("The Secret %s must be in the namespaces %s, and in each one where operands run.", c.Cluster.PullSecret, strings.Join(namespaces, ", "))
	if hosts := pub.Caches().Images; len(hosts) > 0 {
		note += " It must also hold any credentials for " + strings.Join(hosts, ", ") + "."
	}
	return note
}

// SecretNamespaces lists the namespaces that need cluster.pullSecret: the
// catalog's and each Subscription's. It is empty if there is no such Secret.
func SecretNamespaces(pub *model.Publication, c *config.Config) []string {
	if c.Cluster.PullSecret == "" {
		return nil
	}
	placed, _ := place(pub, c) // Manifests reports a conflict, which changes no namespace
	return sortedSet(append(placed.namespaces(), c.Cluster.Namespace))
}

// file is a Manifest before it is encoded.
type file struct {
	kind    Kind
	pkg     string
	notes   []string // comment lines; never text from a catalog
	warning string
	objects []object
}

// object is a Kubernetes object. The API's own types would bring much of
// Kubernetes into the binary, so only the tests use them.
type object struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Spec       any      `yaml:"spec,omitempty"`

	// A binding and a ServiceAccount have these in place of a spec.
	PullSecrets []metadata `yaml:"imagePullSecrets,omitempty"`
	RoleRef     rbacName   `yaml:"roleRef,omitempty"`
	Subjects    []rbacName `yaml:"subjects,omitempty"`
}

func newObject[Spec any](apiVersion, kind string, meta metadata, spec Spec) object {
	return object{APIVersion: apiVersion, Kind: kind, Metadata: meta, Spec: spec}
}

func namespaceObject(name string) object {
	return object{APIVersion: "v1", Kind: "Namespace", Metadata: metadata{Name: name}}
}

func secretNote(secret, namespace string) string {
	return fmt.Sprintf("Needs the Secret %s in the namespace %s, and wherever the operator starts pods.", secret, namespace)
}

type metadata struct {
	Name        string            `yaml:"name"`
	Namespace   string            `yaml:"namespace,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

// objectID is what two objects in one cluster cannot share.
type objectID struct{ kind, namespace, name string }

func (o object) id() objectID { return objectID{o.Kind, o.Metadata.Namespace, o.Metadata.Name} }

func (f file) render() (Manifest, error) {
	manifest := Manifest{Kind: f.kind, Package: f.pkg, Path: string(f.kind) + ".yaml", Warning: f.warning, notes: f.notes, objects: f.objects}
	if f.pkg != "" {
		manifest.Path = string(f.kind) + "/" + label(f.pkg) + ".yaml"
	}
	var err error
	manifest.YAML, err = encode(f.notes, f.objects...)
	if err != nil {
		return Manifest{}, fmt.Errorf("writing %s: %w", manifest.Path, err)
	}
	return manifest, nil
}

// Join makes one stream of YAML documents, with each object once.
func Join(manifests []Manifest) ([]byte, error) {
	var documents [][]byte
	seen := map[objectID]bool{}
	for _, m := range manifests {
		objects := slices.DeleteFunc(slices.Clone(m.objects), func(o object) bool { return seen[o.id()] })
		for _, o := range objects {
			seen[o.id()] = true
		}
		if len(objects)+len(m.notes) == 0 {
			continue
		}
		text, err := encode(m.notes, objects...)
		if err != nil {
			return nil, err
		}
		documents = append(documents, text)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func encode[T object | kustomization](notes []string, documents ...T) ([]byte, error) {
	var out bytes.Buffer
	for _, note := range notes {
		out.WriteString("# " + note + "\n")
	}
	for n, document := range documents {
		if n > 0 {
			out.WriteString("---\n")
		}
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
