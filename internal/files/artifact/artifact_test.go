package artifact_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func TestFileGetsASafeNameFromItsURL(t *testing.T) {
	blob := oci.Describe("", []byte("content"))
	for address, want := range map[string]string{
		"https://example.com/v1/crds.tar.gz?token=a/b#c\n":         "crds.tar.gz",
		"https://example.com/my%20crds%22.tgz":                     "my-crds-.tgz",
		"https://example.com/a/..":                                 "download",
		"https://example.com/":                                     "download",
		"https://example.com/" + strings.Repeat("a", 300) + ".tgz": strings.Repeat("a", 196) + ".tgz",
	} {
		file := artifact.Describe(address, blob)
		manifest := artifact.Manifest(file)
		if file != (model.File{URL: address, Name: want, SHA256: ref.Hex(blob.Digest), Size: 7, Artifact: manifest.Digest}) {
			t.Errorf("got %+v, want the name %s", file, want)
		}
		if layer := manifest.Layers[0]; layer.Digest != blob.Digest || layer.Size != 7 || layer.Annotations["org.opencontainers.image.title"] != want {
			t.Errorf("got %s", manifest.Raw)
		}
	}
}

func TestNewFileIsPortableAndAReleasedOneKeepsItsForm(t *testing.T) {
	file := artifact.Describe("https://example.com/crds.tgz", oci.Describe("", []byte("crds")))
	if got := artifact.Manifest(file); got.Digest != file.Artifact || got.ArtifactType != "" || got.Layers[0].MediaType != "application/vnd.oci.image.layer.v1.tar" {
		t.Errorf("a new file: got %s", got.Raw)
	}
	blob := oci.Describe("application/octet-stream", []byte("crds"))
	blob.Annotations = map[string]string{"org.opencontainers.image.title": "crds.tgz"}
	file.Artifact = oci.Artifact("application/vnd.recatalog.file.v1", blob).Digest
	if got := artifact.Manifest(file); got.Digest != file.Artifact {
		t.Errorf("a file of format 1: got %s", got.Raw)
	}
}

func TestRedactDropsCredentialsAndTheQuery(t *testing.T) {
	for address, want := range map[string]string{
		"https://user:secret@example.com/a.tgz?token=secret": "https://example.com/a.tgz",
		"https://user:secret@example.com/%zz":                "a malformed URL",
	} {
		if got := artifact.Redact(address); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// endless is a download that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestCopyStopsAtTheLimitUnlessTheConfigListsTheFile(t *testing.T) {
	limit := artifact.Limit(false).Bytes
	expect.NoError(t, artifact.Copy(io.Discard, io.LimitReader(endless{}, limit), false))
	expect.NoError(t, artifact.Copy(io.Discard, io.LimitReader(endless{}, limit+1), true))
	err := artifact.Copy(io.Discard, endless{}, false)
	if !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestCheckRefusesWhatCameInPlaceOfTheFile(t *testing.T) {
	var tarball, plainTar, zipped bytes.Buffer
	layer := oci.NewLayerWriter(&tarball)
	expect.NoError(t, layer.File("crd.yaml", 2, strings.NewReader("{}")))
	_, err := layer.Close()
	expect.NoError(t, err)
	expect.NoError(t, tar.NewWriter(&plainTar).WriteHeader(&tar.Header{Name: "empty"}))
	expect.NoError(t, zip.NewWriter(&zipped).Close())
	const page = "<!DOCTYPE html><title>Sign in</title>"
	for _, c := range []struct {
		name, content     string
		declared, tarball bool
		refusal           string
	}{
		{name: "crds.tgz", content: tarball.String(), tarball: true},
		{name: "crds.TAR.GZ", content: tarball.String(), declared: true, tarball: true},
		{name: "crds.tar", content: plainTar.String()},
		{name: "crds.zip", content: zipped.String()},
		{name: "crds.yaml", content: "kind: List", declared: true},
		{name: "index.html", content: page, declared: true},
		{name: "crds.yaml", declared: true, refusal: "is empty"},
		{name: "crds.yaml", content: page, declared: true, refusal: "HTML page"},
		{name: "crds.yaml", content: "\ufeff" + page, declared: true, refusal: "HTML page"},
		{name: "crds.tgz", content: tarball.String()[:tarball.Len()-4], declared: true, refusal: "corrupt"},
		{name: "crds.tar", content: string(make([]byte, 1024)), refusal: "holds no file"},
		{name: "crds.zip", content: "Not Found", refusal: "corrupt"},
		{name: "download", content: "Not Found", refusal: "corrupt"},
	} {
		file := model.File{Name: c.name, Size: int64(len(c.content))}
		err := artifact.Check(t.Context(), &file, strings.NewReader(c.content), c.declared)
		refused := errors.Is(err, oci.ErrInvalid) && strings.Contains(err.Error(), c.refusal)
		if c.refusal == "" && err != nil || c.refusal != "" && !refused || file.Tarball != c.tarball {
			t.Errorf("%s holding %.20q: got %v, Tarball %v", c.name, c.content, err, file.Tarball)
		}
	}
}
