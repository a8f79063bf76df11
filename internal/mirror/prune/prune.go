// Package prune finds what recatalog pushed and nothing needs any more, and deletes it. On any doubt, a manifest stays.
package prune

import (
	"context"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/progress"
)

// Options says what to keep.
type Options struct {
	Store publication.Store
	Keep  int      // publications; at least 1
	InUse []string // images, as pods name them

	// OtherCatalogs is nil unless the user has named them, as path:tag below the repository, or has said that there are none.
	OtherCatalogs []string

	Started    time.Time
	StaleAfter time.Duration // when a run that has not published counts as dead

	Apply             bool
	Reading, Deleting *progress.Meter
}

// Result is prune's JSON output.
type Result struct {
	Catalog string `json:"catalog"`
	Applied bool   `json:"applied"` // all of Manifests is deleted
	Kept    []int  `json:"kept"`    // publications, by number
	Pruned  []int  `json:"pruned"`

	Manifests []Manifest `json:"manifests"` // in the order of deletion
	Bytes     int64      `json:"bytes"`     // of the manifests, and of the blobs that no other in the mirror uses
	// Unsized counts the manifests that the registry's policy forbids reading, and that Bytes therefore knows nothing of.
	Unsized int `json:"unsized,omitempty"`

	OtherCatalogs []string  `json:"otherCatalogs"`
	LiveRuns      []LiveRun `json:"liveRuns"`

	// BlobsRemain means that the registry still served a freed blob afterwards.
	BlobsRemain bool `json:"blobsRemain,omitempty"`
}

// LiveRun is a run that has not published, and is not stale.
type LiveRun struct {
	Catalog string    `json:"catalog"`
	Started time.Time `json:"started"`
}

// Manifest is one thing to delete.
type Manifest struct {
	Image   string   `json:"image"`
	Kind    Kind     `json:"kind"`
	Tags    []string `json:"tags,omitempty"` // the image's own
	Bytes   int64    `json:"bytes"`          // a blob that several share counts for the first
	Deleted bool     `json:"deleted"`

	location
	subjects []string // of an attachment
	order    int      // all of a lower order must be gone first
	content  *manifest
}

// Kind says what a manifest is.
type Kind string

// The kinds.
const (
	Lock       Kind = "lock"
	Catalog    Kind = "catalog"
	Image      Kind = "image"      // or a bundle, a file or a package's originals
	Attachment Kind = "attachment" // a signature, an attestation, an SBOM or another referrer
)

type location struct{ path, digest string }

func (l location) key() string { return l.path + "@" + l.digest }

type pruner struct {
	Options
	manifests parallel.Once[location, *manifest] // they never change, so a second plan need not read them again
}

// Run lists, and under Apply deletes. After a failure to delete it returns the Result too, which says what is left.
func Run(ctx context.Context, o Options) (*Result, error) {
	p := &pruner{Options: o}
	first, err := p.plan(ctx, nil)
	if err != nil {
		return nil, err
	}
	if !o.Apply {
		return first.result(first.unneeded), nil
	}
	return p.apply(ctx, first)
}

// pruned lists the numbers of those publications that are not kept.
func (p *plan) pruned(entries []publication.Entry) []int {
	numbers := []int{}
	for _, entry := range entries {
		if !p.keep[location{p.store.Path(), entry.LockDigest}] {
			numbers = append(numbers, entry.Number)
		}
	}
	return numbers
}

func (p *plan) result(manifests []Manifest) *Result {
	r := &Result{Catalog: p.store.Config.Catalog().String(), Kept: []int{}, Pruned: p.pruned(p.history.Entries), Manifests: append([]Manifest{}, manifests...), Unsized: p.unsized,
		OtherCatalogs: append([]string{}, p.otherCatalogs()...), LiveRuns: append([]LiveRun{}, p.live...)}
	for _, entry := range p.history.Entries {
		if p.keep[location{p.store.Path(), entry.LockDigest}] {
			r.Kept = append(r.Kept, entry.Number)
		}
	}
	counted := map[string]bool{}
	for n, m := range r.Manifests {
		for _, blob := range append(slices.Clip(m.content.blobs), oci.Descriptor{Digest: m.digest, Size: m.content.size}) {
			if !p.usedBlobs[blob.Digest] && !counted[blob.Digest] {
				counted[blob.Digest] = true
				r.Manifests[n].Bytes += blob.Size
				r.Bytes += blob.Size
			}
		}
	}
	return r
}
