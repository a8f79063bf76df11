// Package config reads and checks recatalog.yaml.
package config

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Config is recatalog.yaml. The tags also drive the check for unknown keys and the JSON Schema.
type Config struct {
	Source          Source      `yaml:"source" doc:"The catalog to rebuild. A mirror that import fills needs none."`
	Destination     Destination `yaml:"destination" doc:"The mirror. export needs none."`
	Catalogs        []Catalog   `yaml:"catalogs,omitempty" doc:"Several catalogs, in place of source, destination.catalog and packages."`
	Versions        string      `yaml:"versions" doc:"heads, all or a version range: the default for every package."`
	Packages        []Package   `yaml:"packages,omitempty" doc:"The packages to mirror. Omitted: every package."`
	ExcludePackages []string    `yaml:"excludePackages" doc:"Packages never to mirror, not even as a dependency."`
	Block           Block       `yaml:"block" doc:"What is never copied, signed or published."`
	Trust           []TrustRule `yaml:"trust" doc:"Who must have signed upstream's images, bundles and catalog."`
	OnMissing       OnMissing   `yaml:"onMissing" enum:"fail,hold,skip" doc:"What a missing image, or an invalid or withdrawn package, does to the run."`
	Images          Images      `yaml:"images" doc:"Rules for all images."`
	Files           Files       `yaml:"files" doc:"Where downloads come from, and how the cluster reaches them."`
	Network         Network     `yaml:"network" doc:"Network settings, in addition to the environment variables."`
	Sign            Sign        `yaml:"sign" required:"true" doc:"The cosign key, or disabled: true."`
	Cluster         Cluster     `yaml:"cluster" doc:"Settings for the generated cluster manifests."`

	// Dir is the base of relative paths.
	Dir string `yaml:"-" json:"-"`
	// IsOneOfSeveral is set by Split. Settings such as block may then be meant for another catalog.
	IsOneOfSeveral bool `yaml:"-" json:"-"`

	origin origin
}

// Source is the upstream catalog.
type Source struct {
	Catalog string `yaml:"catalog" required:"true" doc:"A catalog image, a file-based catalog directory, or an OCI layout as PATH or oci://PATH, with :TAG if it has several images; or none, to mirror only images.extra."`
}

// Destination is the mirror.
type Destination struct {
	Repository string `yaml:"repository" required:"true" doc:"The registry host and path under which everything is pushed."`
	Catalog    string `yaml:"catalog" doc:"The published catalog's name and tag below repository."`
	PullAs     string `yaml:"pullAs" doc:"The repository that the cluster pulls from, if that differs."`
	UseProxy   bool   `yaml:"useProxy" doc:"Reach the mirror through the proxy."`
	MaxDepth   int    `yaml:"maxDepth" doc:"The maximum number of segments in a repository path; 0 for no limit."`

	PrebuildCache bool `yaml:"prebuildCache" doc:"Put opm's cache into the catalog, so that a very large one starts in time. Its digest is then not reproducible."`
}

// Package selects from one package, and says what it needs beyond its bundles.
type Package struct {
	Name           string       `yaml:"name" required:"true" doc:"The package's name in the catalog."`
	Channels       []Channel    `yaml:"channels" doc:"The channels to keep. Omitted: all."`
	DefaultChannel string       `yaml:"defaultChannel" doc:"The published default channel. Omitted: upstream's."`
	Versions       string       `yaml:"versions" doc:"heads, all or a version range."`
	Bundles        []string     `yaml:"bundles,omitempty" doc:"Bundles by name, in place of versions."`
	UpgradeFrom    string       `yaml:"upgradeFrom" doc:"The oldest version that any cluster runs. Upgrade paths from older ones are dropped."`
	Namespace      string       `yaml:"namespace" doc:"The namespace of its Subscription."`
	Admission      Admission    `yaml:"admission" enum:"pods,workloads" doc:"Where the admission policy changes its images. Omitted: as its recipe says, or pods."`
	Subscription   Subscription `yaml:"subscription,omitempty" doc:"Fields of its Subscription's spec, and labels and annotations, merged over cluster.subscription."`
	Recipe         `yaml:",inline"`
}

// Admission says where the admission policy may change an operator's images.
type Admission string

const (
	AdmitPods      Admission = "pods"      // leaves alone what the operator creates itself
	AdmitWorkloads Admission = "workloads" // changes that too
)

// Channel selects from one channel. A name alone is short for {name: ...}.
type Channel struct {
	Name     string `yaml:"name" required:"true" doc:"The channel's name."`
	Versions string `yaml:"versions" doc:"heads, all or a version range. Omitted: the package's."`
}

// UnmarshalYAML reads either form.
func (c *Channel) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&c.Name)
	}
	type fields Channel
	return node.Decode((*fields)(c))
}

// OnMissing is what a missing image, or an invalid or withdrawn package, does to a run.
type OnMissing string

// The values of onMissing.
const (
	Fail OnMissing = "fail"
	Hold OnMissing = "hold"
	Skip OnMissing = "skip"
)

// Pin says which rewritten references are pinned by digest.
type Pin string

// The values of pin.
const (
	PinDeclared Pin = "declared"
	PinAll      Pin = "all"
	PinNone     Pin = "none"
)

// Images has the rules for all images.
type Images struct {
	Pin         Pin          `yaml:"pin" enum:"declared,all,none" doc:"Which rewritten references are pinned by digest."`
	Extra       []string     `yaml:"extra" doc:"Additional images to mirror, which no bundle references."`
	Ignore      []string     `yaml:"ignore" doc:"Images not to mirror or rewrite: a reference, a repository, a prefix, a pattern with *, or a /regular expression/."`
	Platforms   []string     `yaml:"platforms" doc:"The platforms to keep, as os/arch[/variant]. Omitted: all."`
	Substitute  []Substitute `yaml:"substitute" doc:"Images to pull from another location."`
	Inspect     bool         `yaml:"inspect" doc:"Search each operator's image for the images that it names, and mirror those."`
	Attachments bool         `yaml:"attachments" doc:"Copy upstream's signatures, attestations and SBOMs with each image."`
	Copy        bool         `yaml:"copy" doc:"If false, bundles name the cache of network.pullThrough, and only images whose host has none are copied."`
}

// Substitute fetches one image, repository or prefix in place of another.
type Substitute struct {
	From string `yaml:"from" required:"true" doc:"A reference, a repository or a prefix."`
	To   string `yaml:"to" required:"true" doc:"What to pull instead."`
}

// Files says where downloads come from, and how the cluster reaches them.
type Files struct {
	BaseURL     string            `yaml:"baseURL" doc:"The URL at which the cluster reaches recatalog serve."`
	PullThrough map[string]string `yaml:"pullThrough" doc:"For the start of an upstream URL, the URL to download from in its place. The longest match wins."`
	Copy        bool              `yaml:"copy" doc:"If false, bundles name the URL of files.pullThrough, and only files that have none are copied."`
}

// Network adds to the environment's network settings.
type Network struct {
	Proxy       string            `yaml:"proxy" doc:"The proxy's URL, in place of HTTPS_PROXY and HTTP_PROXY."`
	NoProxy     []string          `yaml:"noProxy" doc:"Hosts to reach directly, besides NO_PROXY."`
	PullThrough map[string]string `yaml:"pullThrough" doc:"For an upstream host, or * for all the others, the host and path to fetch its images from."`
	CAFiles     []string          `yaml:"caFiles" doc:"PEM files of CAs to trust, besides the system's."`
	PlainHTTP   []string          `yaml:"plainHTTP" doc:"Hosts to reach over plain HTTP, without TLS."`
	AllowHosts  []string          `yaml:"allowHosts" doc:"Private hosts that bundles may reference."`
	Concurrency int               `yaml:"concurrency" doc:"The number of blobs copied in parallel. A host gets at most twice as many concurrent requests."`
	Retries     int               `yaml:"retries" doc:"How many times a request is retried after a temporary error."`
}

// Sign chooses the keys.
type Sign struct {
	Key        string   `yaml:"key" doc:"The cosign private key's file, with its password in COSIGN_PASSWORD; or a KMS URI, such as hashivault://olm."`
	Disabled   bool     `yaml:"disabled" doc:"Sign nothing, and accept an unsigned lock file."`
	PublicKeys []string `yaml:"publicKeys" doc:"Public key files to trust, in addition to the public half of key."`
}

// Cluster configures the generated manifests.
type Cluster struct {
	Name         string       `yaml:"name" doc:"The CatalogSource's name. Empty: taken from destination.catalog."`
	Namespace    string       `yaml:"namespace" doc:"The CatalogSource's namespace."`
	Domain       string       `yaml:"domain" doc:"The cluster's DNS domain."`
	PullSecret   string       `yaml:"pullSecret" doc:"The name of the image pull Secret for the mirror."`
	Proxy        ClusterProxy `yaml:"proxy" doc:"Proxy settings for the operators themselves."`
	Subscription Subscription `yaml:"subscription,omitempty" doc:"Fields of a Subscription's spec, and labels and annotations, for every package."`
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
		Images:      Images{Pin: PinDeclared, Inspect: true, Copy: true},
		Files:       Files{BaseURL: "http://recatalog-files.olm.svc.cluster.local", Copy: true},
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

// Excludes says whether excludePackages lists a package.
func (c *Config) Excludes(name string) bool { return slices.Contains(c.ExcludePackages, name) }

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

// Catalog is the published catalog's tag, as it is pushed.
func (c *Config) Catalog() ref.Image {
	path, tag := c.CatalogName()
	return c.Layout().Repository.Join(path).Tagged(tag)
}

// PulledCatalog is the published catalog's tag, as the cluster pulls it.
func (c *Config) PulledCatalog() ref.Image {
	path, tag := c.CatalogName()
	return c.Layout().PullAs.Join(path).Tagged(tag)
}
