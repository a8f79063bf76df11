package layout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

func (l *Layout) notFound(what string) error {
	return store.Classify(fault.Advise(fmt.Errorf("the OCI layout %s does not have %s", l.dir.Path, what), "check the name"), store.ErrNotFound)
}

// Resolve implements store.Source.
func (l *Layout) Resolve(ctx context.Context, image ref.Image) (string, error) {
	manifest, err := l.Manifest(ctx, image)
	if err != nil {
		return "", err
	}
	return manifest.Digest, nil
}

// Manifest implements store.Source. A digest is found in any repository, since other tools do not list an index's children.
func (l *Layout) Manifest(_ context.Context, image ref.Image) (*oci.Manifest, error) {
	digest := image.Digest
	if digest == "" {
		l.mu.Lock()
		digest = l.repos[image.Name()][image.ImpliedTag()].Digest
		l.mu.Unlock()
	}
	if !ref.IsDigest(digest) {
		return nil, l.notFound(image.String())
	}
	data, err := l.readFile(l.Locate(digest), oci.MaxManifest)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, l.notFound(image.String())
	} else if err != nil {
		return nil, err
	}
	if ref.Digest(data) != digest {
		return nil, store.Classify(fault.Advise(fmt.Errorf("a manifest in %s does not match its digest %s", l.dir.Path, digest), copyAgain), store.ErrCorrupt)
	}
	return oci.Parse(data)
}

// Tags implements store.Source.
func (l *Layout) Tags(_ context.Context, repo ref.Image) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := l.repos[repo.Name()]
	if len(entries) == 0 {
		return nil, store.Classify(l.notFound(repo.Name()), store.ErrNoRepository)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), ref.IsDigest), nil
}

// Referrers implements store.Source.
func (l *Layout) Referrers(ctx context.Context, image ref.Image) (referrers []oci.Descriptor, err error) {
	digests := map[string]bool{}
	l.mu.Lock()
	for _, entry := range l.repos[image.Name()] {
		if entry.Annotations[subjectAnnotation] == image.Digest {
			digests[entry.Digest] = true
		}
	}
	l.mu.Unlock()
	for _, digest := range slices.Sorted(maps.Keys(digests)) {
		manifest, err := l.Manifest(ctx, image.At(digest))
		if err != nil {
			return nil, err
		}
		referrers = append(referrers, manifest.Referrer())
	}
	return referrers, nil
}

// PutManifest implements store.Target.
func (l *Layout) PutManifest(ctx context.Context, image ref.Image, manifest *oci.Manifest) error {
	for _, part := range append(manifest.Blobs(), manifest.Manifests...) {
		if err := l.StatBlob(ctx, image, part.Digest); err != nil {
			return fmt.Errorf("storing the manifest %s: %w", manifest.Digest, err)
		}
	}
	entry := manifest.Descriptor()
	entry.Annotations = map[string]string{}
	if manifest.Subject != nil {
		entry.Annotations[subjectAnnotation] = manifest.Subject.Digest
	}
	name := image.At(manifest.Digest)
	if image.Digest == "" {
		name = image.Tagged(image.ImpliedTag())
	}
	l.mu.Lock() // before the write, or a Delete could remove the file
	defer l.mu.Unlock()
	if err := l.PutBytes(ctx, manifest.Raw); err != nil {
		return err
	}
	// A manifest that loses its tag stays in the repository, as in a registry.
	if old, tagged := l.repo(image)[name.Identifier()]; tagged && old.Digest != entry.Digest {
		l.add(image.At(old.Digest), old)
	}
	l.add(name, entry)
	return nil
}

func (l *Layout) add(name ref.Image, entry oci.Descriptor) {
	entry.Annotations = maps.Clone(entry.Annotations)
	entry.Annotations[nameAnnotation] = name.String()
	l.repo(name)[name.Identifier()] = entry
}

// Delete implements store.Target. As in a registry, the manifest's blobs stay.
func (l *Layout) Delete(_ context.Context, image ref.Image) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	isIt := func(entry oci.Descriptor) bool { return entry.Digest == image.Digest }
	repo := l.repos[image.Name()]
	before := len(repo)
	maps.DeleteFunc(repo, func(_ string, entry oci.Descriptor) bool { return isIt(entry) })
	if len(repo) == before {
		return l.notFound(image.String())
	}
	inUse := slices.ContainsFunc(l.other, isIt)
	for _, repo := range l.repos {
		inUse = inUse || slices.ContainsFunc(slices.Collect(maps.Values(repo)), isIt)
	}
	if inUse {
		return nil
	}
	l.intact.Delete(image.Digest)
	return l.dir.Remove(l.Locate(image.Digest))
}
