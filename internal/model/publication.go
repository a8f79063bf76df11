// Package lock is the record of one publication: what was kept, what each
// reference resolved to, and what was found. It lives in the mirror, signed,
// and the next run starts from it.
package model

import "github.com/recatalog/recatalog/internal/oci/ref"

// Version is the format that this build writes.
const Version = 1

// Publication describes one publication. Its lists are sorted, and paths are relative to the mirror's repository.
type Publication struct {
	Version int    `json:"version"`
	Rules   int    `json:"rules"`  // the rewriting rules of the build that wrote it
	Config  string `json:"config"` // hash of the config's settings that shape the result

	Source  Source  `json:"source"`
	Catalog Catalog `json:"catalog"`

	PullAs  string   `json:"pullAs"`            // the name that signatures claim
	Trusted []string `json:"trusted,omitempty"` // fingerprints of the keys that the run trusted

	Packages  []Package   `json:"packages"`
	Extra     []Reference `json:"extra,omitempty"`     // images.extra
	ExtraHeld bool        `json:"extraHeld,omitempty"` // one of them is missing, under onMissing: hold
	Images    []Image     `json:"images"`              // every copied image that a reference names

	// Files, Tags and Layers also hold what earlier publications left in the mirror.
	Files []File            `json:"files,omitempty"`
	Tags  map[string]string `json:"tags,omitempty"` // "path:tag" to digest
	// Layers says, by path, where layers can be mounted from. They are hints, so the digests are cut short.
	Layers map[string][]string `json:"layers,omitempty"`

	Findings []Finding `json:"findings,omitempty"` // those of no one package
	Changes  Changes   `json:"changes"`
}

// Source is the upstream catalog.
type Source struct {
	Catalog string `json:"catalog"`
	Digest  string `json:"digest"` // of the image, or of a folder's files
}

// Catalog is the rebuilt catalog image.
type Catalog struct {
	Destination ref.Image `json:"destination"`
	Path        string    `json:"path"`
	Digest      string    `json:"digest"`
	Children    []string  `json:"children,omitempty"` // its platforms' manifests
	ConfigsDir  string    `json:"configsDir"`
	DataOnly    bool      `json:"dataOnly,omitempty"` // it holds no opm, so the cluster's own must serve it

	// With a prebuilt cache: its folder, and the digest that the image would have without it.
	CacheDir string `json:"cacheDir,omitempty"`
	Uncached string `json:"uncached,omitempty"`

	// BaseLayers lists the upstream layers known to hold neither configs nor cache, which no run need read again.
	BaseLayers []string `json:"plain,omitempty"`
}

// Changes compares a publication with the one before it.
type Changes struct {
	Previous string     `json:"previous,omitempty"` // that catalog's digest; empty for the first
	Added    []BundleID `json:"added,omitempty"`
	Rebuilt  []BundleID `json:"rebuilt,omitempty"`
	Dropped  []BundleID `json:"dropped,omitempty"`
}

// BundleID names a bundle.
type BundleID struct {
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
}

// Package is one package. One with no Bundles is not in the catalog: it is
// there for its History or its Findings.
type Package struct {
	Name           string    `json:"name"`
	DefaultChannel string    `json:"defaultChannel,omitempty"`
	Channels       []Channel `json:"channels,omitempty"`
	Bundles        []*Bundle `json:"bundles,omitempty"` // oldest first
	History        []Release `json:"history,omitempty"` // every bundle ever published, these included
	Held           bool      `json:"held,omitempty"`    // kept as it was last published
	Findings       []Finding `json:"findings,omitempty"`
}

// Channel is an upgrade graph as published.
type Channel struct {
	Name    string  `json:"name"`
	Head    string  `json:"head"`
	Entries []Entry `json:"entries"`
}

// Entry is a bundle's place in a Channel. Its edges may name bundles that are not kept.
type Entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// Release is a bundle that a cluster may be running.
type Release struct {
	Name     string   `json:"name"`
	Version  string   `json:"version"`
	Channels []string `json:"channels"`
}

// Image is a copied image, or an index of them.
type Image struct {
	Path      string   `json:"path"`
	Digest    string   `json:"digest"`
	Children  []string `json:"children,omitempty"`  // the manifests below an index
	Foreign   bool     `json:"foreign,omitempty"`   // it has layers that runtimes fetch from outside URLs
	Platforms []string `json:"platforms,omitempty"` // the filter that it passed
}

// File is a download, stored as an OCI artifact.
type File struct {
	URL      string `json:"url"`
	Name     string `json:"name"`
	SHA256   string `json:"sha256"` // hex, of the bytes
	Size     int64  `json:"size"`
	Artifact string `json:"artifact"`          // the artifact manifest's digest
	Tarball  bool   `json:"tarball,omitempty"` // a gzipped tar archive
}

// ServedAt is the file's URL below baseURL.
func (f File) ServedAt(baseURL string) string { return baseURL + "/" + f.SHA256 + "/" + f.Name }
