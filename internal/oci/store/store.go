// Package store is the interface between the stages and storage. A registry and an OCI layout implement it.
package store

import (
	"context"
	"io"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Source is where images and files are read. It is safe for concurrent use,
// retries what is worth retrying, and returns errors that match this package's.
type Source interface {
	// Resolve returns the digest of the manifest that an image's digest, or else its tag, names.
	Resolve(ctx context.Context, image ref.Image) (digest string, err error)
	// Manifest reads a manifest or an index, and checks it against the image's digest, if that is set.
	Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error)
	// Tags lists a repository's tags. A store that will not list them returns errors.ErrUnsupported.
	// A repository that does not exist gives ErrNoRepository, or with some registries no tags.
	Tags(ctx context.Context, repo ref.Image) ([]string, error)
	// Referrers lists the manifests whose subject is the image's digest.
	Referrers(ctx context.Context, image ref.Image) ([]oci.Descriptor, error)

	// StatBlob returns nil if the repository has the blob.
	StatBlob(ctx context.Context, repo ref.Image, digest string) error
	// Blob does nothing until its first Read, resumes by itself, and can seek back to what it has read.
	// Unless all its bytes match the digest, its last Read returns ErrCorrupt and no bytes.
	Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) io.ReadSeekCloser
	// File opens the download at an http or https URL. If that is replaced meanwhile, Read returns ErrCorrupt.
	File(ctx context.Context, url string) (File, error)
}

// Searcher is a Source that may be able to list its repositories.
type Searcher interface {
	// Repositories lists the paths of a host's repositories. Some registries leave out the private ones.
	Repositories(ctx context.Context, host string) ([]string, error)
}

// Remote is a Target in which each call costs a round trip, and each repository has its own blobs.
type Remote interface {
	Target
	Remote()
}

// File is a download as its host sends it.
type File struct {
	io.ReadCloser
	Encoding   string // its Content-Encoding, which is not decoded
	NeedsLogin bool   // it was served only with credentials
}

// Target is where images are written.
type Target interface {
	Source

	// PutBlob stores a blob. mountFrom may name the path of a repository on the same host that has it;
	// if the store can use that, content stays unread.
	PutBlob(ctx context.Context, repo ref.Image, blob oci.Descriptor, content io.ReadSeeker, mountFrom string) error
	// PutManifest stores a manifest under the image's tag, or under its digest alone. What it lists must be there.
	PutManifest(ctx context.Context, image ref.Image, manifest *oci.Manifest) error
	// Delete removes the manifest at the image's digest from its repository, with its tags.
	// A store that cannot delete returns errors.ErrUnsupported.
	Delete(ctx context.Context, image ref.Image) error
}
