// Package artifact checks the files that operators download, such as CRD tarballs, and stores them as OCI artifacts.
package artifact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Limit is the most bytes that a file may have, compressed or not: more if the config lists it than if a bundle does.
func Limit(declared bool) oci.Limits {
	if declared {
		return oci.Limits{Bytes: 8 << 30, Entries: 1_000_000}
	}
	return oci.Limits{Bytes: 256 << 20, Entries: 20_000}
}

// Copy copies a download that is within the limit.
func Copy(to io.Writer, from io.Reader, declared bool) error {
	limit := Limit(declared).Bytes
	n, err := io.Copy(to, io.LimitReader(from, limit+1))
	if n > limit {
		return oci.Invalid("host it yourself", "the file is over the limit of %d MiB", limit>>20)
	}
	return err
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._+-]+`)

// Redact drops the parts of a URL that may be secret.
func Redact(address string) string {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return "a malformed URL"
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

// Describe makes the record of a file, which was fetched from address as blob.
func Describe(address string, blob oci.Descriptor) model.File {
	var name string
	if parsed, err := url.Parse(strings.TrimSpace(address)); err == nil {
		name = strings.Trim(unsafeInName.ReplaceAllString(path.Base(parsed.Path), "-"), ".-")
	}
	file := model.File{URL: address, Name: cmp.Or(name[max(0, len(name)-200):], "download"), SHA256: ref.Hex(blob.Digest), Size: blob.Size}
	file.Artifact = oci.PortableArtifact("file", nil, Blob(file)).Digest
	return file
}

// Blob points at a file's bytes.
func Blob(file model.File) oci.Descriptor {
	return oci.Descriptor{MediaType: types.OCIUncompressedLayer, Size: file.Size, Digest: "sha256:" + file.SHA256,
		Annotations: map[string]string{"org.opencontainers.image.title": file.Name}}
}

// Manifest is the manifest that holds a file.
func Manifest(file model.File) *oci.Manifest {
	blob := Blob(file)
	if manifest := oci.PortableArtifact("file", nil, blob); manifest.Digest == file.Artifact {
		return manifest
	}
	// A file that a lock of format 1 lists keeps the form that it was stored in.
	blob.MediaType = "application/octet-stream"
	return oci.Artifact("application/vnd.recatalog.file.v1", blob)
}

var (
	tarName  = regexp.MustCompile(`(?i)\.(tar|tar\.gz|tgz|tar\.zst)$`)
	pageName = regexp.MustCompile(`(?i)\.html?$`)
)

// Decode gives what Go's HTTP client, and so an operator, makes of a file's bytes. It undoes only gzip.
func Decode(file model.File, content io.Reader) (io.Reader, error) {
	if file.Encoding != "gzip" {
		return content, nil
	}
	decoded, err := gzip.NewReader(content)
	if err != nil {
		return nil, oci.ArchiveError(fmt.Errorf("its Content-Encoding is gzip: %w", err))
	}
	return decoded, nil
}

// Check refuses a web page, or a corrupt archive, in place of what was asked for.
// It sets the file's Tarball.
func Check(ctx context.Context, file *model.File, content io.Reader, declared bool) error {
	const advice = "open the URL through the same proxy to see what comes back"
	content, err := Decode(*file, content)
	if err != nil {
		return err
	}
	buffered := bufio.NewReader(content)
	start, _ := buffered.Peek(512)
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), start) // it cannot fail
	isGzip := bytes.HasPrefix(start, []byte{0x1f, 0x8b})
	switch isZip := strings.HasSuffix(strings.ToLower(file.Name), ".zip"); {
	case file.Size == 0:
		return oci.Invalid(advice, "the download is empty")
	case strings.HasPrefix(http.DetectContentType(text), "text/html") && !pageName.MatchString(file.Name):
		return oci.Invalid(advice, "an HTML page came in place of the file, as from a proxy or a captive portal")
	case isZip:
		if at, ok := content.(io.ReaderAt); ok {
			if _, err := zip.NewReader(at, file.Size); err != nil {
				return oci.ArchiveError(err)
			}
		}
		return nil
	case declared && !tarName.MatchString(file.Name):
		return nil
	}
	limits := Limit(declared)
	budget := limits
	err = oci.Walk(ctx, buffered, &budget, func(*tar.Header, io.Reader) error { return nil })
	if err == nil && budget.Entries == limits.Entries {
		return oci.Invalid(advice, "the archive is corrupt: it holds no file")
	}
	file.Tarball = err == nil && isGzip
	return limits.Explain("the archive", err)
}
