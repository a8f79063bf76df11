package main

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func compile(ctx context.Context, architecture, ldflags string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "recatalog-image")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "recatalog")
	build := exec.CommandContext(ctx, "go", "build", "-ldflags", "-s -w "+ldflags, "-o", binary, "./cmd/recatalog")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("compiling for linux/%s: %w", architecture, err)
	}
	return os.ReadFile(binary)
}

// readCABundle reads the PEM bundle at path, or the system's if path is empty.
func readCABundle(path string) ([]byte, error) {
	if path == "" {
		usual := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}
		found := slices.IndexFunc(usual, func(path string) bool { _, err := os.Stat(path); return err == nil })
		if found < 0 {
			return nil, errors.New("this system has no CA bundle in the usual places; specify one with --ca-bundle")
		}
		path = usual[found]
	}
	bundle, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the CA bundle: %w", err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s contains no PEM certificate; specify another file with --ca-bundle", path)
	}
	return bundle, nil
}

// assemble makes an index with one image for each architecture's binary. It records no time, so equal inputs give one digest.
func assemble(binaries map[string][]byte, caBundle []byte) (v1.ImageIndex, error) {
	index := v1.ImageIndex(empty.Index)
	for _, architecture := range slices.Sorted(maps.Keys(binaries)) {
		layer, err := rootLayer(binaries[architecture], caBundle)
		if err != nil {
			return nil, err
		}
		config := &v1.ConfigFile{
			OS: "linux", Architecture: architecture,
			RootFS: v1.RootFS{Type: "layers"},
			// A number, because the kubelet cannot tell whether a name is root.
			Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/recatalog"}, Env: []string{"HOME=/tmp"}},
		}
		image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
		if err != nil {
			return nil, err
		}
		image, err = mutate.AppendLayers(image, layer)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

func rootLayer(binary, caBundle []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, entry := range []struct {
		name    string // A trailing slash makes it a directory.
		mode    int64
		content []byte
	}{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, caBundle},
		{"recatalog", 0o755, binary},
		{"tmp/", 0o1777, nil},
	} {
		if err := w.WriteHeader(&tar.Header{Name: entry.name, Mode: entry.mode, Size: int64(len(entry.content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(entry.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
