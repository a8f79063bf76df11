// Package config reads and checks recatalog.yaml.
package config

import (
	"cmp"
	"strings"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Config is recatalog.yaml. The tags also drive the check for unknown keys and the JSON Schema.
type Config struct {
	Source      Source      `yaml:"source" required:"true" doc:"The catalog to rebuild."`
	Destination Destination `yaml:"destination" required:"true" doc:"The mirror."`
	Versions    string      `yaml:"versions" doc:"heads, all or a version range: the default for every package."`
	Packages    []Package   `yaml:"packages" doc:"The packages to take. Omitted: every package."`
	OnMissing   OnMissing   `yaml:"onMissing" enum:"fail,hold,skip" doc:"What a missing image does to the run."`
	Images      Images      `yaml:"images" doc:"Rules for all images."`
	Files       Files       `yaml:"files" doc:"How the cluster reaches mirrored files."`
	Network     Network     `yaml:"network" doc:"Network settings, on top of the environment."`
	Sign        Sign        `yaml:"sign" required:"true" doc:"The cosign key, or disabled: true."`
	Cluster     Cluster     `yaml:"cluster" doc:"What goes into the cluster's manifests."`

	// Dir is where relative paths start.
	Dir string `yaml:"-" json:"-"`

	origin origin
}

// Source is the upstream catalog.
type Source struct {
	Catalog string `yaml:"catalog" required:"true" doc:"A catalog image, or a file-based catalog folder."`
}

// Destination is the mirror.
type Destination struct {
	Repository string `yaml:"repository" required:"true" doc:"The registry host and path under which everything lands."`
	Catalog    string `yaml:"catalog" doc:"The published catalog's name and tag below repository."`
	PullAs     string `yaml:"pullAs" doc:"The repository as the cluster names it, if that differs."`
	UseProxy   bool   `yaml:"useProxy" doc:"Reach the mirror through the proxy."`
	MaxDepth   int    `yaml:"maxDepth" doc:"The most parts that a repository path may have; 0 for any number."`

	PrebuildCache bool `yaml:"prebuildCache" doc:"Put opm's cache into the catalog, so that a very large one starts in time. Its digest is then not reproducible."`
}

// Package selects from one package, and says what it needs beyond its bundles.
type Package struct {
	Name      string   `yaml:"name" required:"true" doc:"The package's name in the catalog."`
	Channels  []string `yaml:"channels" doc:"The channels to keep. Omitted: all."`
	Versions  string   `yaml:"versions" doc:"heads, all or a version range."`
	Namespace string   `yaml:"namespace" doc:"The namespace of its Subscription."`
	Recipe    `yaml:",inline"`
}

// OnMissing is what a missing image does to a run.
type OnMissing string

// The values of onMissing.
const (
	Fail OnMissing = "fail"
	Hold OnMissing = "hold"
	Skip OnMissing = "skip"
)

// Pin says which rewritten references carry a digest.
type Pin string

// The values of pin.
const (
	PinDeclared Pin = "declared"
	PinAll      Pin = "all"
	PinNone     Pin = "none"
)

// Images holds the rules for all images.
type Images struct {
	Pin        Pin          `yaml:"pin" enum:"declared,all,none" doc:"Which rewritten references carry a digest."`
	Extra      []string     `yaml:"extra" doc:"Images to mirror though no bundle names them."`
	Ignore     []string     `yaml:"ignore" doc:"Images to leave alone: a reference, a repository, a prefix, or a pattern with *."`
	Platforms  []string     `yaml:"platforms" doc:"The platforms to keep, as os/arch[/variant]. Omitted: all."`
	Substitute []Substitute `yaml:"substitute" doc:"Images to fetch under another name."`
}

// Substitute fetches one image, repository or prefix in place of another.
type Substitute struct {
	From string `yaml:"from" required:"true" doc:"A reference, a repository or a prefix."`
	To   string `yaml:"to" required:"true" doc:"What to take instead."`
}

// Files says how the cluster reaches mirrored files.
type Files struct {
	BaseURL string `yaml:"baseURL" doc:"Where the cluster reaches recatalog serve."`
}

// Network adds to the environment's network settings.
type Network struct {
	Proxy       string            `yaml:"proxy" doc:"The proxy's URL, in place of HTTPS_PROXY and HTTP_PROXY."`
	NoProxy     []string          `yaml:"noProxy" doc:"Hosts to reach directly, besides NO_PROXY."`
	PullThrough map[string]string `yaml:"pullThrough" doc:"For an upstream host, the host and path to fetch its images from."`
	CAFiles     []string          `yaml:"caFiles" doc:"PEM files of CAs to trust, besides the system's."`
	PlainHTTP   []string          `yaml:"plainHTTP" doc:"Hosts that may be spoken to without TLS."`
	AllowHosts  []string          `yaml:"allowHosts" doc:"Inside hosts that bundles may name."`
	Concurrency int               `yaml:"concurrency" doc:"Blobs copied at once. A host gets at most twice as many requests at once."`
	Retries     int               `yaml:"retries" doc:"Times that a request is repeated after a passing fault."`
}

// Sign chooses the keys.
type Sign struct {
	Key        string   `yaml:"key" doc:"The cosign private key's file. Its password is read from COSIGN_PASSWORD."`
	Disabled   bool     `yaml:"disabled" doc:"Sign nothing, and accept an unsigned lock."`
	PublicKeys []string `yaml:"publicKeys" doc:"Files of public keys to trust besides key's own."`
}

// Cluster shapes the manifests that the cluster gets.
type Cluster struct {
	Name       string       `yaml:"name" doc:"The CatalogSource's name. Empty: taken from destination.catalog."`
	Namespace  string       `yaml:"namespace" doc:"The CatalogSource's namespace."`
	Domain     string       `yaml:"domain" doc:"The cluster's DNS domain."`
	PullSecret string       `yaml:"pullSecret" doc:"The name of the Secret that logs in to the mirror."`
	Proxy      ClusterProxy `yaml:"proxy" doc:"Proxy settings for the operators themselves."`
}

// ClusterProxy is the proxy that installed operators use.
type ClusterProxy struct {
	HTTP       string   `yaml:"http" doc:"Becomes HTTP_PROXY."`
	HTTPS      string   `yaml:"https" doc:"Becomes HTTPS_PROXY."`
	NoProxy    []string `yaml:"noProxy" doc:"More hosts for NO_PROXY."`
	Namespaces []string `yaml:"namespaces" doc:"More namespaces whose Services are reached directly."`
	APIServer  string   `yaml:"apiServer" doc:"The API server's address, or the Service CIDR."`
}

// Defaults is a config with every optional value filled in.
func Defaults() *Config {
	return &Config{
		Destination: Destination{Catalog: "catalog:latest"},
		Versions:    "heads",
		OnMissing:   Fail,
		Images:      Images{Pin: PinDeclared},
		Files:       Files{BaseURL: "http://recatalog-files.olm.svc.cluster.local"},
		Network:     Network{Concurrency: 16, Retries: 8},
		Cluster:     Cluster{Namespace: "olm", Domain: "cluster.local"},
	}
}

// Package is the entry for a package; one that is not listed gets an empty entry.
func (c *Config) Package(name string) Package {
	for _, pkg := range c.Packages {
		if pkg.Name == name {
			return pkg
		}
	}
	return Package{Name: name}
}

// Layout is the mirror's layout. Validate has checked what it parses.
func (c *Config) Layout() ref.Layout {
	repository, _ := ref.ParsePrefix(c.Destination.Repository)
	layout := ref.Layout{Repository: repository, PullAs: repository, MaxDepth: c.Destination.MaxDepth}
	if c.Destination.PullAs != "" {
		layout.PullAs, _ = ref.ParsePrefix(c.Destination.PullAs)
	}
	return layout
}

// CatalogName is the published catalog's path below the repository, and its tag.
func (c *Config) CatalogName() (path, tag string) {
	path, tag, _ = strings.Cut(c.Destination.Catalog, ":")
	return path, cmp.Or(tag, "latest")
}

// Catalog is the published catalog's tag, as we push to it.
func (c *Config) Catalog() ref.Image {
	path, tag := c.CatalogName()
	return c.Layout().Repository.Join(path).Tagged(tag)
}

// PulledCatalog is the published catalog's tag, as the cluster names it.
func (c *Config) PulledCatalog() ref.Image {
	path, tag := c.CatalogName()
	return c.Layout().PullAs.Join(path).Tagged(tag)
}
