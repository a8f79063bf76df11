package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/recatalog/recatalog/internal/expect"
)

// project moves into a copy of the repository whose program is empty, and so quick to cross-compile.
func project(t *testing.T) options {
	t.Helper()
	root := t.TempDir()
	for _, directory := range []string{"tasks", "pipelines"} {
		expect.NoError(t, os.CopyFS(filepath.Join(root, directory), os.DirFS("../../"+directory)))
	}
	t.Chdir(root)
	t.Setenv("DOCKER_CONFIG", root)
	expect.NoError(t, os.MkdirAll("cmd/recatalog", 0o755))
	expect.NoError(t, os.WriteFile("cmd/recatalog/main.go", []byte("package main\nfunc main() {}\n"), 0o644))
	expect.NoError(t, os.WriteFile("go.mod", []byte("module example.test/empty\n"), 0o644))

	secure := httptest.NewTLSServer(nil)
	secure.Close()
	expect.NoError(t, os.WriteFile("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o644))

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return options{image: server.Listener.Addr().String() + "/tools/recatalog:v1", architectures: "amd64,arm64", caBundle: "ca.pem", out: "dist"}
}

func unpack(t *testing.T, image v1.Image) (map[string]fs.FileMode, map[string][]byte) {
	t.Helper()
	stream := mutate.Extract(image)
	defer stream.Close()
	modes, contents := map[string]fs.FileMode{}, map[string][]byte{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return modes, contents
		}
		expect.NoError(t, err)
		path := filepath.Clean(header.Name)
		modes[path] = header.FileInfo().Mode()
		contents[path], err = io.ReadAll(archive)
		expect.NoError(t, err)
	}
}

func TestImageContainsEachArchitecturesBinary(t *testing.T) {
	o := project(t)
	pushed, err := run(t.Context(), o)
	expect.NoError(t, err)
	reference, err := name.NewDigest(pushed)
	expect.NoError(t, err)

	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		expect.NoError(t, err)
		config, err := image.ConfigFile()
		expect.NoError(t, err)
		if config.Architecture != architecture || config.Config.User != "65532:65532" {
			t.Errorf("%s: the image is for %s and user %q", architecture, config.Architecture, config.Config.User)
		}
		modes, contents := unpack(t, image)
		binary, err := elf.NewFile(bytes.NewReader(contents[strings.TrimPrefix(config.Config.Entrypoint[0], "/")]))
		expect.NoError(t, err)
		if binary.Machine != machine {
			t.Errorf("%s: the entrypoint is built for %v", architecture, binary.Machine)
		}
		if modes["tmp"] != fs.ModeDir|fs.ModeSticky|0o777 {
			t.Errorf("%s: /tmp has mode %v", architecture, modes["tmp"])
		}
		if !bytes.Contains(contents["etc/ssl/certs/ca-certificates.crt"], []byte("BEGIN CERTIFICATE")) {
			t.Errorf("%s: the image has no CA bundle", architecture)
		}
	}

	again, err := run(t.Context(), o)
	expect.NoError(t, err)
	if again != pushed {
		t.Errorf("a second build gave %s, the first %s", again, pushed)
	}
}

func TestRenderedManifestsReferenceOnlyThePushedDigest(t *testing.T) {
	o := project(t)
	o.architectures = "amd64"
	pushed, err := run(t.Context(), o)
	expect.NoError(t, err)
	rendered, err := readManifests(o.out)
	expect.NoError(t, err)
	for _, path := range []string{"tasks/recatalog-sign/recatalog-sign.yaml", "pipelines/webhook.yaml"} {
		if !bytes.Contains(rendered[path], []byte(pushed)) {
			t.Errorf("%s does not reference %s", path, pushed)
		}
	}
	images := regexp.MustCompile(`\bimage: (\S+)`)
	for path, content := range rendered {
		for _, match := range images.FindAllSubmatch(content, -1) {
			if string(match[1]) != pushed {
				t.Errorf("%s references %s", path, match[1])
			}
		}
	}
}

func TestBadOptionsAreExplained(t *testing.T) {
	good := project(t)
	for want, change := range map[string]func(*options){
		"has no registry host":        func(o *options) { o.image = "tools/recatalog" },
		"is not HOST/REPOSITORY":      func(o *options) { o.image += " two" },
		"would overwrite":             func(o *options) { o.out = "tasks/.." },
		"contains no PEM certificate": func(o *options) { o.caBundle = "go.mod" },
		"compiling for linux/z80":     func(o *options) { o.architectures = "z80" },
	} {
		o := good
		change(&o)
		if _, err := run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
