package oci_test

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

var shortDigest = regexp.MustCompile(`#[a-f]`)

// expand turns #a into a digest of 64 a's.
func expand(text string) []byte {
	return []byte(shortDigest.ReplaceAllStringFunc(text, func(s string) string { return "sha256:" + strings.Repeat(s[1:], 64) }))
}

// letters is the reverse of expand.
func letters(list []oci.Descriptor) (text string) {
	for _, d := range list {
		text += ref.Hex(d.Digest)[:1]
	}
	return text
}

const (
	image = `{"schemaVersion":2,"config":{"digest":"#a","mediaType":"application/example"},"layers":[{"digest":"#b"},
		{"digest":"#c","mediaType":"application/vnd.docker.image.rootfs.foreign.diff.tar.gzip","urls":["https://example.com/c"]},
		{"digest":"#d","mediaType":"application/vnd.oci.image.layer.v1.tar+gzip","urls":["https://example.com/d"]}]}`
	index = `{"schemaVersion":2,"future":"of the index","manifests":[
		{"digest":"#a","platform":{"os":"linux","architecture":"amd64"},"future":"of the child"},
		{"digest":"#b","platform":{"os":"linux","architecture":"arm64"}},
		{"digest":"#c","platform":{"os":"linux","architecture":"arm","variant":"v7"}},
		{"digest":"#d","platform":{"os":"unknown","architecture":"unknown"},"annotations":{"vnd.docker.reference.digest":"#a"}}]}`
)

func TestParseInfersTheTypeAndKeepsTheBytes(t *testing.T) {
	for text, want := range map[string]types.MediaType{image: types.OCIManifestSchema1, index: types.OCIImageIndex, `{"manifests":[]}`: types.OCIImageIndex} {
		m, err := oci.Parse(expand(text))
		expect.NoError(t, err)
		expect.Equal(t, m.Descriptor(), oci.Describe(want, expand(text)))
	}
}

func TestBlobsLeavesOutForeignLayers(t *testing.T) {
	m, err := oci.Parse(expand(image))
	expect.NoError(t, err)
	expect.Equal(t, letters(m.Blobs()), "abd")
	expect.Equal(t, m.Referrer().ArtifactType, "application/example")
}

func TestParseRefusesMalformedManifests(t *testing.T) {
	for text, want := range map[string]string{
		`<html>`:              "not valid JSON",
		`{"schemaVersion":1}`: "schema 1",
		`{"schemaVersion":2}`: "neither an image nor an index",
		`{"mediaType":"application/vnd.oci.image.manifest.v1+json"}`: "neither an image nor an index",
		`{"config":{"digest":"../a"}}`:                               "not a sha256 digest",
		`{"config":{"digest":"#a","size":-1}}`:                       "not a sha256 digest",
		`{"manifests":[{"digest":"md5:a"}]}`:                         "not a sha256 digest",
		`{"manifests":[],"subject":{}}`:                              "not a sha256 digest",
		strings.Replace(image, "#c", "c", 1):                         "not a sha256 digest",
	} {
		_, err := oci.Parse(expand(text))
		if !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestFilterKeepsPlatformsWithTheirAttestations(t *testing.T) {
	m, err := oci.Parse(expand(index))
	expect.NoError(t, err)
	expect.Equal(t, letters(m.Runnable()), "abc")
	for platforms, want := range map[string]string{
		"": "abcd", "linux/amd64": "ad", "linux/arm64/v8": "b", "linux/arm linux/s390x": "c", "linux/arm/v7 linux/arm64 linux/amd64": "abcd",
	} {
		got, err := m.Filter(strings.Fields(platforms))
		expect.NoError(t, err)
		if letters(got.Manifests) != want || (got.Digest == m.Digest) != (want == "abcd") {
			t.Errorf("%q: kept %q as %s, want %q", platforms, letters(got.Manifests), got.Digest, want)
		}
	}
	amd64, err := m.Filter([]string{"linux/amd64"})
	expect.NoError(t, err)
	if bytes.Count(amd64.Raw, []byte(`"future"`)) != 2 {
		t.Errorf("unknown fields were lost: %s", amd64.Raw)
	}
	_, err = m.Filter([]string{"linux/arm/v6"})
	if !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), "only for linux/amd64, linux/arm64, linux/arm/v7") {
		t.Errorf("with no match: got %v", err)
	}
}

func TestImageUsesOneFamilyOfMediaTypes(t *testing.T) {
	layers := []oci.Layer{{Descriptor: oci.Describe(types.OCILayer, []byte("layer")), DiffID: string(expand("#a"))}}
	built, config := oci.FamilyOf(types.DockerManifestList).Image(v1.Platform{OS: "linux", Architecture: "arm", Variant: "v7"}, v1.Config{User: "1001"}, layers)
	m, err := oci.Parse(built.Raw)
	expect.NoError(t, err)
	expect.Equal(t, m.MediaType, types.DockerManifestSchema2)
	expect.Equal(t, m.Blobs(), []oci.Descriptor{oci.Describe(types.DockerConfigJSON, config), oci.Describe(types.DockerLayer, []byte("layer"))})
	expect.Equal(t, string(config), string(expand(`{"architecture":"arm","os":"linux","variant":"v7","config":{"User":"1001"},"rootfs":{"type":"layers","diff_ids":["#a"]},`+
		`"history":[{"created":"1970-01-01T00:00:00Z","created_by":"recatalog"}]}`))) // Quay wants an entry for each layer
}

func TestEmptyIndexStillListsManifests(t *testing.T) {
	expect.Equal(t, string(oci.Index(types.OCIImageIndex, nil).Raw), `{"schemaVersion":2,"mediaType":"application/vnd.oci.image.index.v1+json","manifests":[]}`)
}

// FuzzParseAndFilter checks that a manifest names only digests that are safe
// in a path, and that a filter only drops children, and none a second time.
func FuzzParseAndFilter(f *testing.F) {
	for _, seed := range []string{image, index, `{"manifests":[{"digest":"#a"}],"subject":{"digest":"#b"}}`} {
		f.Add(seed, "linux/amd64")
		f.Add(seed, "linux/arm64/v8 linux/arm")
	}
	f.Fuzz(func(t *testing.T, text, filter string) {
		raw, platforms := expand(text), strings.Fields(filter)
		m, err := oci.Parse(raw)
		var filtered *oci.Manifest
		if err == nil {
			expect.Equal(t, m.Digest, ref.Digest(raw))
			if m.IsIndex() != (m.Config == nil) {
				t.Fatalf("a %s has the config %v", m.MediaType, m.Config)
			}
			for _, d := range slices.Concat(m.Blobs(), m.Layers, m.Manifests) {
				if !ref.IsDigest(d.Digest) || d.Size < 0 {
					t.Fatalf("it names %+v", d)
				}
			}
			filtered, err = m.Filter(platforms)
		}
		if err != nil {
			if !errors.Is(err, oci.ErrInvalid) {
				t.Fatalf("an error of no class: %v", err)
			}
			return
		}
		expect.Equal(t, filtered.Descriptor(), oci.Describe(m.MediaType, filtered.Raw))
		for _, child := range filtered.Manifests {
			if !slices.ContainsFunc(m.Manifests, func(d oci.Descriptor) bool { return d.Digest == child.Digest }) {
				t.Fatalf("the filter added %s", child.Digest)
			}
		}
		again, err := filtered.Filter(platforms)
		expect.NoError(t, err)
		expect.Equal(t, again.Digest, filtered.Digest)
	})
}
