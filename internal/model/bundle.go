package model

import "github.com/recatalog/recatalog/internal/oci/ref"

// Bundle is one rebuilt bundle.
type Bundle struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Reasons []string `json:"reasons"` // why it was kept

	Source       string `json:"source"` // its image, as upstream's catalog names it
	SourceDigest string `json:"sourceDigest"`
	InputHash    string `json:"basis"` // hash of all besides its image that shaped it
	Rules        int    `json:"rules"`

	Path   string `json:"path"`
	Digest string `json:"digest"` // empty until it is rebuilt
	// RewrittenInCatalog stands for Digest in a bundle that has no image, and lives in the catalog alone.
	RewrittenInCatalog bool `json:"settled,omitempty"`

	Install    Install      `json:"install"`
	References []Reference  `json:"references,omitempty"` // sorted by Source
	Downloads  []Download   `json:"downloads,omitempty"`  // sorted by URL
	Unmirrored []Unmirrored `json:"left,omitempty"`
	Settings   []Setting    `json:"settings,omitempty"`
	Findings   []Finding    `json:"findings,omitempty"`
}

// Install is what a Subscription must know of a bundle.
type Install struct {
	Modes     []string `json:"modes,omitempty"`     // the install modes that it supports
	Namespace string   `json:"namespace,omitempty"` // the one it suggests
}

// Kind says how sure we are that a value is meant as a reference.
type Kind string

// The kinds, strongest first.
const (
	Declared   Kind = "declared" // it breaks its bundle if it is missing
	Found      Kind = "found"    // a complete reference anywhere else
	Partial    Kind = "partial"  // put together from split fields, or a name with no tag
	FromRecipe Kind = "guessed"  // named by a built-in recipe
)

// Reference is an image that a bundle names and the mirror holds.
type Reference struct {
	Source ref.Image `json:"source"` // as the bundle names it, normalised
	Kind   Kind      `json:"kind"`

	// Upstream is what was fetched, with its digest. It differs from Source under images.substitute.
	Upstream ref.Image `json:"upstream"`

	Path   string `json:"path"`
	Tag    string `json:"tag,omitempty"` // "latest" for a bare name; empty for a digest alone
	Digest string `json:"digest"`        // differs from Upstream's under images.platforms

	// Unpinned means that some use of it carries no digest, and so needs the tag.
	Unpinned bool `json:"unpinned,omitempty"`
	// TagTaken means that the mirror's tag names another digest, so every use must carry this one.
	TagTaken bool `json:"tagLost,omitempty"`

	Uses []Use `json:"uses,omitempty"`
}

// Pinned is the reference's full name below a prefix: path:tag@digest.
func (r Reference) Pinned(under ref.Prefix) ref.Image {
	image := under.Join(r.Path)
	image.Tag, image.Digest = r.Tag, r.Digest
	return image
}

// Download is a file that a bundle names and the mirror holds.
type Download struct {
	File
	Kind Kind  `json:"kind"`
	Uses []Use `json:"uses,omitempty"`
}

// Unmirrored is an image or a file that a bundle names and the mirror does not hold.
type Unmirrored struct {
	Source ref.Image `json:"source,omitzero"`
	URL    string    `json:"url,omitempty"`
	Retry  bool      `json:"again,omitempty"` // upstream gave no answer, so later runs ask again
}

// Use is one place where a reference stands.
type Use struct {
	File   string `json:"file"`  // a bundle's file; or "catalog", "config" or "recipe NAME"
	Field  string `json:"field"` // the path within it
	Before string `json:"before"`
	After  string `json:"after,omitempty"`
}

// Setting is one thing that a recipe or the config set in a bundle.
type Setting struct {
	By     string `json:"by"`               // "recipe NAME" or "config"
	Kind   string `json:"kind"`             // env, arg, default, pin or pullSecret
	Target string `json:"target,omitempty"` // the container or the CRD
	Name   string `json:"name"`
	Value  string `json:"value"`
}
