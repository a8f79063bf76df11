// Package model describes a publication: its packages, bundles, references and findings.
// The types know no storage format; the lock, the workspace and the report convert them to their own.
package model

import (
	"cmp"
	"fmt"
	"time"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Publication is one rebuilt catalog, with all that it needs. Its lists are sorted, and paths are relative to the mirror's repository.
type Publication struct {
	Serial

	Rules      int // the version of the rewriting rules in the build that made it
	ConfigHash string

	Source  Source
	Catalog Catalog

	PullAs      string   // the name that signatures claim
	TrustedKeys []string // fingerprints

	Packages  []Package
	Extra     []Reference // images.extra
	ExtraHeld bool        // one of them is missing, under onMissing: hold
	Images    []Image     // every image that a reference names, or that the last export carried

	Inspections []Inspection // of the Images that run an operator

	TrustHash string // of the trust rules with their files; empty with none
	Verified  []Verification

	WithAttachments bool // upstream was asked for each image's
	Attachments     []Attachment

	// Files, Tags and MountHints also hold what earlier publications left in the mirror.
	Files      []File
	Tags       map[string]string   // "path:tag" to digest
	MountHints map[string][]string // by path, the short digests of its layers

	Findings []Finding // those of no one package
	Changes  Changes
	Pending  []Pending

	// The config's block, which an import applies to the packages that it holds from its own mirror.
	BlockedBundles, BlockedImages []string

	Imports []Export // what import has published here, oldest first; empty after a run
}

// Export identifies what import reads: an export, or a publication of another mirror.
type Export struct {
	ID     string // the digest of its contents, or of its lock
	Number int
	Time   time.Time
}

func (e Export) String() string {
	return fmt.Sprintf("number %d of %s", e.Number, e.Time.UTC().Format("2006-01-02 15:04:05 UTC"))
}

// Serial is a publication's place in its catalog's history.
type Serial struct {
	Number      int       // from 1
	Time        time.Time // when its run began; zero if its lock has format 1
	Predecessor string    // the digest of the lock before it
}

// Pending is a request that failed, and whose success would change the publication. Every run tries it again.
type Pending struct {
	Image ref.Image // a manifest upstream, or with Blob or Tags a repository
	Blob  Blob      // with URL, the digest that the file must have
	URL   string
	Tags  bool // the request is for the list of tags
	Whole bool // the blob's or the file's first byte shows nothing, since the read failed later

	Unusable string // the digest that Image's tag named; any other is worth a try

	Signatures string // a digest of the signatures that Image had, none of which was trusted

	// A manifest that the mirror refused, and where.
	Path, Manifest string
}

// Blob points at a blob.
type Blob struct {
	Digest string
	Size   int64
}

// Source is the upstream catalog.
type Source struct {
	Catalog string
	Digest  string // of the image, or of a directory's files
}

// Catalog is the rebuilt catalog image.
type Catalog struct {
	Destination ref.Image
	Path        string
	Digest      string
	Children    []string // its platforms' manifests
	ConfigsDir  string
	DataOnly    bool // it holds no opm, so the cluster's own must serve it

	// With a prebuilt cache: its directory, and the digest that the image would have without it.
	CacheDir string
	Uncached string

	// BaseLayers are the upstream layers that hold neither configs nor cache, which no run need read again.
	BaseLayers []string
}

// Changes compares a publication with the one before it.
type Changes struct {
	Previous                string // that catalog's digest; empty for the first
	Added, Rebuilt, Dropped []BundleID
	Reinstall               []BundleID // those of Rebuilt whose change does not reach an installed operator
}

// BundleID names a bundle.
type BundleID struct{ Package, Bundle string }

// Package is one package. One with no Bundles is not in the catalog: it is
// there for its History or its Findings.
type Package struct {
	Name           string
	DefaultChannel string
	Channels       []Channel
	Bundles        []*Bundle // oldest first
	History        []Release // every bundle ever published, these included
	Held           bool      // kept as it was last published
	Originals      string    // the digest of the artifact with upstream's entries and bundles, beside the rebuilt bundles
	Findings       []Finding
}

// Channel is an upgrade graph as published.
type Channel struct {
	Name    string
	Head    string
	Entries []Entry
}

// Entry is a bundle's place in a Channel. Its edges may name bundles that are not kept.
type Entry struct {
	Name      string
	Replaces  string
	Skips     []string
	SkipRange string
}

// Release is a bundle that a cluster may be running.
type Release struct {
	Name     string
	Version  string
	Channels []string
}

// Image is an image, or an index of them.
type Image struct {
	Cache     ref.Prefix // as a Reference's; an image in a cache lists no Children
	Path      string
	Digest    string
	Children  []string // the manifests below an index
	Foreign   bool     // it has layers that runtimes fetch from outside URLs
	Platforms []string // the filter that it passed
}

// File is a download, stored as an OCI artifact or left in a cache.
type File struct {
	URL      string
	Name     string
	SHA256   string // hex, of the bytes
	Size     int64
	Artifact string // the artifact manifest's digest
	Tarball  bool   // a gzipped tar archive, once decoded
	Encoding string // the Content-Encoding that its host sent, and serve sends

	// Under files.copy: false, these take the place of Artifact.
	CacheURL   string
	NeedsLogin bool
}

// ServedAt is where the cluster finds the file: in its cache, or else below baseURL.
func (f File) ServedAt(baseURL string) string {
	return cmp.Or(f.CacheURL, baseURL+"/"+f.SHA256+"/"+f.Name)
}
