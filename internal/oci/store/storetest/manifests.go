package storetest

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

func (s suite) hasTags(from store.Source, repo ref.Image, want ...string) {
	s.t.Helper()
	got, err := from.Tags(s.t.Context(), repo)
	s.must(err)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.t.Errorf("the tags of %s are %q, want %q", repo, got, want)
	}
}

func (s suite) empty() {
	blob := oci.Describe(types.OCILayer, []byte("absent"))
	s.lacks(s, s.a.Tagged("v1"))
	s.lacks(s, s.a.At(blob.Digest))
	s.is("StatBlob", s.StatBlob(s.t.Context(), s.a, blob.Digest), store.ErrNotFound)
	_, err := store.BlobBytes(s.t.Context(), s, s.a, blob, blob.Size)
	s.is("Blob", err, store.ErrNotFound)
	if s.ListsAnyRepository {
		s.hasTags(s, s.a)
	} else {
		_, err = s.Tags(s.t.Context(), s.a)
		s.is("Tags", err, store.ErrNotFound)
		s.is("Tags", err, store.ErrNoRepository)
	}
	s.is("Delete", s.Delete(s.t.Context(), s.a.At(blob.Digest)), store.ErrNotFound)
}

func (s suite) manifests() {
	// Encoding it again would lose the spaces, and so the digest.
	child, err := oci.Parse(bytes.ReplaceAll(s.image(s.a, "child").Raw, []byte(","), []byte(" ,\n")))
	s.must(err)
	s.must(s.PutManifest(s.t.Context(), s.a.At(child.Digest), child))
	index := oci.Index(types.OCIImageIndex, []oci.Descriptor{child.Descriptor()})
	s.must(s.PutManifest(s.t.Context(), s.a.Tagged("v1"), index))

	for _, from := range []store.Source{s, s.Reopen()} {
		s.has(from, s.a.Tagged("v1"), index)
		s.has(from, s.a.At(index.Digest), index)
		s.has(from, s.a.At(child.Digest), child)
		s.has(from, ref.Image{Host: s.a.Host, Path: s.a.Path, Tag: "v1", Digest: child.Digest}, child) // the digest wins
		s.lacks(from, s.b.Tagged("v1"))
		s.hasTags(from, s.a, "v1")
	}
}

func (s suite) incompleteManifest() {
	s.putBlob(s.a, []byte(oci.ArtifactConfig))
	manifest := oci.Artifact("", oci.Describe(types.OCILayer, []byte("never stored")))
	if err := s.PutManifest(s.t.Context(), s.a.Tagged("v1"), manifest); err == nil {
		s.t.Error("a manifest with a missing layer was stored")
	}
	s.lacks(s, s.a.Tagged("v1"))
}

func (s suite) tags() {
	first := s.putImage(s.a.Tagged("latest"), "first")
	s.putImage(s.b.Tagged("other"), "first")
	second := s.putImage(s.a.Tagged("v2"), "second")
	s.must(s.PutManifest(s.t.Context(), s.a.Tagged("latest"), second))

	for _, from := range []store.Source{s, s.Reopen()} {
		s.hasTags(from, s.a, "latest", "v2")
		s.has(from, s.a, second) // a bare name means latest
		s.has(from, s.a.At(first.Digest), first)
	}
}

func (s suite) concurrentWrites() {
	manifest := s.image(s.a, "shared")
	var tags []string
	var group sync.WaitGroup
	for n := range 8 {
		tag := fmt.Sprint("v", n)
		tags = append(tags, tag)
		group.Go(func() {
			if err := s.PutManifest(s.t.Context(), s.a.Tagged(tag), manifest); err != nil {
				s.t.Error(err)
			}
		})
	}
	group.Wait()
	s.hasTags(s.Reopen(), s.a, tags...)
}

func (s suite) corruptManifest() {
	manifest := s.putImage(s.a.Tagged("v1"), "one")
	s.Overwrite(manifest.Digest, s.image(s.a, "two").Raw)
	_, err := s.Manifest(s.t.Context(), s.a.At(manifest.Digest))
	s.is("Manifest", err, store.ErrCorrupt)
}

func (s suite) referrers() {
	subject := s.putImage(s.a.Tagged("v1"), "subject")
	has := func(from store.Source, want ...*oci.Manifest) {
		s.t.Helper()
		got, wanted := map[string]oci.Descriptor{}, map[string]oci.Descriptor{}
		referrers, err := from.Referrers(s.t.Context(), s.a.At(subject.Digest))
		s.must(err)
		for _, referrer := range referrers {
			got[referrer.Digest] = referrer
		}
		for _, m := range want {
			wanted[m.Digest] = oci.Descriptor{MediaType: m.MediaType, Size: int64(len(m.Raw)), Digest: m.Digest, ArtifactType: m.ArtifactType, Annotations: m.Annotations}
		}
		if diff := cmp.Diff(wanted, got); diff != "" || len(referrers) != len(want) {
			s.t.Errorf("%d referrers (-want +got):\n%s", len(referrers), diff)
		}
	}
	attach := func(kind string) *oci.Manifest {
		content := s.image(s.a, kind).Content
		content.Subject, content.ArtifactType, content.Annotations = new(subject.Descriptor()), "application/vnd.example."+kind, map[string]string{"kind": kind}
		manifest := oci.Build(content)
		s.must(s.PutManifest(s.t.Context(), s.a.At(manifest.Digest), manifest))
		return manifest
	}
	has(s)
	signature, sbom := attach("signature"), attach("sbom")
	attach("sbom")
	has(s.Reopen(), signature, sbom)
	s.must(s.Delete(s.t.Context(), s.a.At(signature.Digest)))
	has(s, sbom)
}

func (s suite) delete() {
	shared := s.putImage(s.a.Tagged("v1"), "shared")
	s.putImage(s.b.Tagged("v1"), "shared")
	only := s.putImage(s.a.Tagged("v2"), "only")
	s.putImage(s.a.Tagged("latest"), "only")
	kept := s.putImage(s.a.Tagged("v3"), "kept")

	s.must(s.Delete(s.t.Context(), s.a.At(shared.Digest)))
	s.must(s.Delete(s.t.Context(), s.a.At(only.Digest)))
	for _, from := range []store.Source{s, s.Reopen()} {
		s.hasTags(from, s.a, "v3")
		s.lacks(from, s.a.At(only.Digest))
		s.has(from, s.a.Tagged("v3"), kept)
		s.has(from, s.b.Tagged("v1"), shared)
	}
}
