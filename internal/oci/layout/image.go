package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// containerdName holds an entry's full name where nameAnnotation has only its tag, as buildx and docker save write it.
const containerdName = "io.containerd.image.name"

// Image is one image of a layout that any tool wrote. It is a store.Source for that image's digests, under any name.
type Image struct {
	*Layout
	Digest string

	index *oci.Manifest // index.json, which may be the image's own index
}

// OpenImage finds an image in a layout. entry is ":NAME", "@DIGEST" or both, or empty for the only image.
// An entry that does not name exactly one image is a fault.Usage.
func OpenImage(ctx context.Context, dir, entry string) (*Image, error) {
	l, err := Open(dir)
	if err != nil {
		return nil, err
	}
	data, err := l.readFile(IndexFile, maxIndex)
	if err != nil {
		return nil, fault.Advise(err, copyAgain)
	}
	index, err := oci.Parse(data)
	if err != nil || len(index.Manifests) == 0 {
		return nil, fault.Advise(cmp.Or(err, fmt.Errorf("the OCI layout %s has no image", dir)), copyAgain)
	}
	image := &Image{Layout: l, index: index}
	image.Digest, err = image.find(ctx, entry)
	if err != nil {
		return nil, fault.Usagef("the OCI layout %s %w; put one of these after its path: %s", dir, err, listEntries(index))
	}
	return image, nil
}

func (i *Image) find(ctx context.Context, entry string) (string, error) {
	_, digest, _ := strings.Cut(entry, "@")
	if !ref.IsDigest(digest) {
		return choose(i.index, strings.TrimPrefix(entry, ":"))
	}
	_, err := i.Manifest(ctx, ref.Image{Digest: digest})
	if errors.Is(err, store.ErrNotFound) {
		return "", fmt.Errorf("has no image %s", digest)
	}
	return digest, nil // reading the image shows any other error
}

// Manifest implements store.Source.
func (i *Image) Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error) {
	if image.Digest == i.index.Digest {
		return i.index, nil
	}
	manifest, err := i.Layout.Manifest(ctx, image)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.Advise(i.notFound("the manifest "+image.Digest), "copy the image again with all its platforms, or list those that it has under images.platforms")
	}
	return manifest, err
}

// choose returns the digest of the one image that has a name, or of the only image.
func choose(index *oci.Manifest, name string) (string, error) {
	entries := slices.DeleteFunc(index.Runnable(), isAttachment)
	if name != "" {
		entries = named(entries, name)
	}
	var digests []string
	for _, entry := range entries {
		digests = append(digests, entry.Digest)
	}
	digests = slices.Compact(slices.Sorted(slices.Values(digests)))
	switch {
	case len(digests) == 0:
		return "", fmt.Errorf("has no image named %q", name)
	case isOneImage(index):
		return index.Digest, nil
	case len(digests) > 1 && name != "":
		return "", fmt.Errorf("has %d images named %q", len(digests), name)
	case len(digests) > 1:
		return "", fmt.Errorf("has %d images", len(digests))
	}
	return digests[0], nil
}

// isAttachment knows the signatures and SBOMs that oras, cosign save and containerd list beside an image.
func isAttachment(entry oci.Descriptor) bool {
	kind := entry.Annotations["kind"]
	return entry.Annotations[subjectAnnotation] != "" || entry.Annotations["io.containerd.manifest.subject"] != "" ||
		kind == "dev.cosignproject.cosign/sigs" || kind == "dev.cosignproject.cosign/atts" ||
		strings.HasPrefix(entry.Annotations[nameAnnotation], "sha256-")
}

// isOneImage says whether index.json is itself the index of a multi-platform image, as oc-mirror writes it.
func isOneImage(index *oci.Manifest) bool {
	platforms := map[string]bool{}
	entries := index.Runnable()
	for _, entry := range entries {
		if entry.Platform == nil || platforms[entry.Platform.String()] || fullName(entry) != fullName(entries[0]) {
			return false
		}
		platforms[entry.Platform.String()] = true
	}
	return len(index.Manifests) > 1
}

func fullName(entry oci.Descriptor) string {
	return cmp.Or(entry.Annotations[containerdName], entry.Annotations[nameAnnotation])
}

// named lists the entries of a name. Failing that, it takes name for the tag of a full name, which crane and podman write.
func named(entries []oci.Descriptor, name string) []oci.Descriptor {
	var exact, tagged []oci.Descriptor
	for _, entry := range entries {
		if entry.Annotations[nameAnnotation] == name || fullName(entry) == name {
			exact = append(exact, entry)
		} else if strings.HasSuffix(fullName(entry), ":"+name) {
			tagged = append(tagged, entry)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return tagged
}

// listEntries spells each entry in a way that chooses it alone.
func listEntries(index *oci.Manifest) string {
	const most = 20
	var names []string
	for _, entry := range index.Manifests[:min(most, len(index.Manifests))] {
		name := "@" + entry.Digest
		if digest, _ := choose(index, fullName(entry)); digest != "" && fullName(entry) != "" {
			name = fmt.Sprintf(":%.300s", fullName(entry))
		}
		if !isAttachment(entry) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if more := len(index.Manifests) - most; more > 0 {
		names = append(names, fmt.Sprintf("or one of %d more in its %s", more, IndexFile))
	}
	return strings.Join(names, ", ")
}
