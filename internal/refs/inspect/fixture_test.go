package inspect

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func imageOf(config v1.Config, layers ...[]byte) Image {
	image, blobs := Image{Config: config}, map[string][]byte{}
	for _, data := range layers {
		blobs[ref.Digest(data)] = data
		image.Layers = append(image.Layers, oci.Descriptor{Digest: ref.Digest(data), Size: int64(len(data))})
	}
	image.Read = func(layer oci.Descriptor, use func(io.Reader) error) error {
		return use(bytes.NewReader(blobs[layer.Digest]))
	}
	return image
}

func inspectFiles(t *testing.T, config v1.Config, layers ...sandbox.Files) model.Inspection {
	t.Helper()
	packed := model.Convert(layers, func(files sandbox.Files) []byte { return files.Tarball(t) })
	result, err := New(t.TempDir()).Inspect(t.Context(), imageOf(config, packed...))
	expect.NoError(t, err)
	return result
}

// describe gives a whole name as it is, a repository as "name:<pattern> [versions]", and a part as "part text".
func describe(c model.Candidate) string {
	text := c.Image.String()
	switch c.Form {
	case model.RepositoryName:
		text = fmt.Sprintf("%s:<%s> %v", c.Image.Name(), c.Pattern, c.Tags)
	case model.NamePart:
		text = "part " + c.Text
	}
	if c.Weak {
		text += " weak"
	}
	return text
}

func finds(t *testing.T, result model.Inspection, want ...string) {
	t.Helper()
	expect.Equal(t, slices.Sorted(slices.Values(model.Convert(result.Candidates, describe))), slices.Sorted(slices.Values(want)))
	expect.EqualFor(t, "the problem", result.Problem, "")
}

func candidate(t *testing.T, result model.Inspection, repository string) model.Candidate {
	t.Helper()
	at := slices.IndexFunc(result.Candidates, func(c model.Candidate) bool { return c.Image.Name() == repository })
	if at < 0 {
		t.Fatalf("%s is not in %q", repository, model.Convert(result.Candidates, describe))
	}
	return result.Candidates[at]
}

func jar(t *testing.T, files sandbox.Files) string {
	t.Helper()
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry, err := archive.Create(name)
		expect.NoError(t, err)
		_, err = io.WriteString(entry, files[name])
		expect.NoError(t, err)
	}
	expect.NoError(t, archive.Close())
	return out.String()
}

// class is the start of a Java class: a constant pool with a long, which takes two places, and then the texts.
func class(texts ...string) string {
	data := append([]byte(classMagic), 0, 0, 0, 61, 0, byte(len(texts)+3), 5, 0, 0, 0, 0, 0, 0, 0, 1)
	for _, text := range texts {
		data = append(append(data, 1, 0, byte(len(text))), text...)
	}
	return string(data) + "\x00\x21"
}
