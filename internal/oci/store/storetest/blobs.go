package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// layer is larger than any buffer on its way.
func layer() ([]byte, oci.Descriptor) {
	data := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data, oci.Describe(types.OCILayer, data)
}

func flipped(data []byte) []byte { return append([]byte{^data[0]}, data[1:]...) }

func (s suite) reads(r io.Reader, want []byte) {
	s.t.Helper()
	got, err := io.ReadAll(r)
	if err != nil || !bytes.Equal(got, want) {
		s.t.Errorf("read %d bytes that are not the %d wanted: %v", len(got), len(want), err)
	}
}

func (s suite) hasBlob(repo ref.Image, data []byte) {
	s.t.Helper()
	blob := oci.Describe(types.OCILayer, data)
	s.must(s.StatBlob(s.t.Context(), repo, blob.Digest))
	content := s.Blob(s.t.Context(), repo, blob)
	defer content.Close()
	s.reads(content, data)
}

func (s suite) blobs() {
	data, blob := layer()
	content := s.Blob(s.t.Context(), s.a, blob) // before it exists
	defer content.Close()
	s.putBlob(s.a, data)
	_, err := io.CopyN(io.Discard, content, 150_000)
	s.must(err)
	if _, err := content.Seek(150_001, io.SeekStart); err == nil {
		s.t.Error("Seek skipped bytes, which then could not be checked")
	}
	for _, offset := range []int64{1000, 299_999, 0} {
		_, err := content.Seek(offset, io.SeekStart)
		s.must(err)
		s.reads(content, data[offset:])
	}
	s.putBlob(s.a, nil)
	s.hasBlob(s.a, nil)
}

func (s suite) corruptBlob() {
	data, blob := layer()
	s.putBlob(s.a, data)
	s.Overwrite(blob.Digest, flipped(data))
	content := s.Blob(s.t.Context(), s.a, blob)
	defer content.Close()
	got, err := io.ReadAll(content)
	s.is("reading", err, store.ErrCorrupt)
	if len(got) == len(data) {
		s.t.Error("every byte was handed out")
	}
	_, err = content.Read(make([]byte, 1))
	s.is("reading on", err, store.ErrCorrupt)
}

func (s suite) wrongBytes() {
	data, blob := layer()
	for _, wrong := range [][]byte{flipped(data), data[:1000]} {
		if err := s.PutBlob(s.t.Context(), s.a, blob, bytes.NewReader(wrong), ""); err == nil {
			s.t.Errorf("%d wrong bytes were accepted", len(wrong))
		}
		s.is("StatBlob", s.StatBlob(s.t.Context(), s.a, blob.Digest), store.ErrNotFound)
	}
}

// flaky returns err at the end of its data, the first few times.
type flaky struct {
	*bytes.Reader
	err   error
	times int
}

func (f *flaky) Read(p []byte) (int, error) {
	if f.times > 0 && f.Len() <= len(p) {
		f.times--
		return 0, f.err
	}
	return f.Reader.Read(p)
}

var errSource = errors.New("the source failed")

func (s suite) failingSource() {
	data, blob := layer()
	s.is("PutBlob", s.PutBlob(s.t.Context(), s.a, blob, &flaky{bytes.NewReader(data), errSource, 1}, ""), errSource)
	s.is("StatBlob", s.StatBlob(s.t.Context(), s.a, blob.Digest), store.ErrNotFound)
}

func (s suite) corruptSource() {
	data, blob := layer()
	s.is("three corrupt reads", s.PutBlob(s.t.Context(), s.a, blob, &flaky{bytes.NewReader(data), store.ErrCorrupt, 3}, ""), store.ErrCorrupt)
	s.must(s.PutBlob(s.t.Context(), s.a, blob, &flaky{bytes.NewReader(data), store.ErrCorrupt, 2}, ""))
	s.hasBlob(s.a, data)
}

func (s suite) mount() {
	data, blob := layer()
	s.putBlob(s.a, data)
	s.must(s.PutBlob(s.t.Context(), s.b, blob, &flaky{bytes.NewReader(nil), errSource, 1}, s.a.Path))
	s.hasBlob(s.b, data)
}

func (s suite) wrongMountHint() {
	data, blob := layer()
	s.must(s.PutBlob(s.t.Context(), s.b, blob, bytes.NewReader(data), s.a.Path))
	s.hasBlob(s.b, data)
}

func (s suite) cancel() {
	data, blob := layer()
	s.putBlob(s.a, data)
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	_, err := store.BlobBytes(ctx, s, s.a, blob, blob.Size)
	s.is("reading", err, context.Canceled)
}

func (s suite) files() {
	const url = "https://downloads.example.com/v1/crds.tar.gz"
	data, _ := layer()
	s.AddFile(url, data)
	from := s.Reopen()
	file, err := from.File(s.t.Context(), url)
	s.must(err)
	defer file.Close()
	s.reads(file, data)
	_, err = from.File(s.t.Context(), url+".sig")
	s.is("another URL", err, store.ErrNotFound)
}
