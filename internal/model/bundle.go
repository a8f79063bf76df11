package model

import (
	"cmp"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Bundle is one rebuilt bundle.
type Bundle struct {
	Name    string
	Version string
	Reasons []string // why it was kept

	Source       string // its image, as upstream's catalog names it
	Substitute   string // what was fetched in its place, if anything
	SourceDigest string
	EntryHash    string // of its entry in upstream's catalog; empty if its lock had format 1
	InputHash    string // of everything besides its image that affects the rebuilt bundle
	Rules        int

	ExportHash string // of the settings that an export resolved it with
	ImportHash string // of what import was given of it
	// LeftOut means that an export has no more of it than its name and hashes, since the receipt lists it.
	LeftOut bool

	Path   string
	Digest string // empty until it is rebuilt
	// RewrittenInCatalog takes the place of Digest for a bundle that has no image, only objects in the catalog.
	RewrittenInCatalog bool

	Original Blob       // upstream's image, as a layer of the package's Originals; zero if that was not kept
	Requires []Provider // the other packages of the catalog that meet its dependencies

	Install    Install
	References []Reference // sorted by Source
	Downloads  []Download  // sorted by URL
	Unmirrored []Unmirrored
	Settings   []Setting
	Findings   []Finding

	Inspected int       // the version of the inspection that its images got; 0 for none
	ImageEnv  []Setting // variables of its images' own ENV to override, with a recipe's placeholders in each Value
	// Overridden has the names in its images that were not looked up, since the operator gets others. An import may have other settings.
	Overridden []string
}

// Provider is a package that meets a dependency.
type Provider struct {
	Package  string
	Channels []string // those with a version that does
}

// Install is what a Subscription or a ClusterExtension must know of a bundle.
type Install struct {
	Modes     []string // the install modes that it supports
	Namespace string   // the one it suggests

	Webhooks, APIServices bool
	Complete              bool // a lock of format 1 has neither of those
	Dependencies          bool
}

// Kind says how sure we are that a value is meant as a reference.
type Kind string

// The kinds, strongest first.
const (
	Declared   Kind = "declared" // it breaks its bundle if it is missing
	Found      Kind = "found"    // a complete reference anywhere else
	Partial    Kind = "partial"  // put together from split fields, or a name with no tag
	FromRecipe Kind = "guessed"  // named by a built-in recipe
	Embedded   Kind = "embedded" // named only inside an operator's image
)

// Reference is an image that a bundle names, and the mirror or a cache holds.
type Reference struct {
	Source ref.Image // as the bundle names it, normalised
	Kind   Kind

	// Upstream is what was fetched, with its digest. It differs from Source under images.substitute.
	Upstream ref.Image

	Cache  ref.Prefix // under images.copy: false, what Path is below in place of the mirror
	Path   string
	Tag    string // "latest" for a bare name; empty for a digest alone
	Digest string // differs from Upstream's under images.platforms

	// Unpinned means that some use of it carries no digest, and so needs the tag.
	Unpinned bool
	// TagTaken means that the mirror's tag names another digest, so every use must carry this one.
	TagTaken bool

	Uses []Use
}

// Repository is where the cluster finds the image: in its cache, or else in the mirror.
func (r Reference) Repository(mirror ref.Prefix) ref.Image {
	return cmp.Or(r.Cache, mirror).Join(r.Path)
}

// Pinned is the Repository with the tag and the digest.
func (r Reference) Pinned(mirror ref.Prefix) ref.Image {
	image := r.Repository(mirror)
	image.Tag, image.Digest = r.Tag, r.Digest
	return image
}

// Download is a file that a bundle names, and the mirror or a cache holds.
type Download struct {
	File
	Kind Kind
	Uses []Use
}

// Unmirrored is an image or a file that a bundle names and the mirror does not hold.
type Unmirrored struct {
	Source ref.Image
	URL    string
	Retry  bool // upstream neither confirmed nor denied it, or it is a file

	// Listing is set if Source is a repository whose tag is not known. It is a digest of the tags that upstream had.
	Listing string
}

// Use is one place where a reference occurs.
type Use struct {
	File   string // a bundle's file; or "catalog", "config" or "recipe NAME"
	Field  string // the path within it
	Before string
	After  string

	Image    string // the operator's image, if File is in that
	Override string // the flag or variable that stands nearest to it there
	Guessed  bool   // its tag is a version from elsewhere in the program
}

// IsEmbedded says whether the use is inside an operator's image.
func (u Use) IsEmbedded() bool { return u.Image != "" }

// Setting is one thing that a recipe or the config set in a bundle.
type Setting struct {
	By     string // "recipe NAME", "config" or "image"
	Kind   string // env, arg, default, pin or pullSecret
	Target string // the container or the CRD
	Name   string
	Value  string
}
