//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/fixtures"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const karmadaTarball = "/karmada-io/karmada/releases/download/v1.16.0/crds.tar.gz"

// karmadaTarballDefaults returns the built-in recipe's own defaults for the tarball, with only the host changed.
func (e *testEnv) karmadaTarballDefaults(t *testing.T) string {
	t.Helper()
	var rules []struct{ Defaults []map[string]string }
	check(t, yaml.Unmarshal(read(t, root+"/internal/refs/recipe/builtin/karmada-operator.yaml"), &rules))
	var defaults []map[string]string
	for _, rule := range rules {
		for _, entry := range rule.Defaults {
			if strings.HasPrefix(entry["field"], "spec.crdTarball") {
				defaults = append(defaults, entry)
			}
		}
	}
	return strings.ReplaceAll(toJSON(t, defaults), "https://github.com", e.downloads)
}

// fillUpstream publishes the first catalog: widget 1.0.0, and an operator modelled on Karmada's.
func (e *testEnv) fillUpstream(t *testing.T) {
	e.makeNamespace(t, "probes")
	must(t, "kubectl", "-n", "probes", "create", "secret", "generic", "ca", "--from-file", e.caFile)
	check(t, crane.Push(e.program(t, nil), e.mirror+"/tools/probe:latest"))

	e.putPrograms(t, "widget/operator:0.9.0", "widget/helper:2.0")
	for _, image := range fixtures.Images() {
		if strings.HasPrefix(image, "docker.io/karmada/") || strings.HasPrefix(image, "registry.k8s.io/") {
			e.putPrograms(t, image)
		}
	}
	const operator = "docker.io/karmada/karmada-operator"
	e.push(t, e.program(t, sandbox.ReadFiles(t, fixtures.Contents(operator))), operator+":v1.16.0")
	e.putFile(t, karmadaTarball, tarballAt(t, karmadaTarball))
	e.putBundle(t, sandbox.ReadFiles(t, fixtures.Bundle("karmada-operator", "1.16.0")))
	e.releaseWidget(t, "1.0.0", "")
}

// releaseWidget publishes a version with all that it needs.
func (e *testEnv) releaseWidget(t *testing.T, version, replaces string) {
	t.Helper()
	e.putPrograms(t, "widget/operator:"+version, "widget/operand:"+version)
	e.putFile(t, widgetTarball(version), tarballAt(t, widgetTarball(version)))
	e.putWidgetBundle(t, version, replaces)
}

// putWidgetBundle publishes a version's bundle, and a catalog with it, but none of its images.
func (e *testEnv) putWidgetBundle(t *testing.T, version, replaces string) {
	t.Helper()
	files := sandbox.Operator{Package: "widget", Version: version}.Files(t)
	files["manifests/widget.clusterserviceversion.yaml"] = e.expand(t, "widget.yaml", map[string]string{"VERSION": version, "REPLACES": replaces})
	e.putBundle(t, files)
	e.putCatalog(t, e.upstream+"/catalog:latest")
}

func widgetTarball(version string) string { return "/widget/" + version + "/crds.tar.gz" }

// program is an image of ./operator, at the path that the Karmada bundle's command names.
func (e *testEnv) program(t *testing.T, more sandbox.Files) v1.Image {
	t.Helper()
	files := sandbox.Files{"bin/karmada-operator": string(read(t, e.path("operator")))}
	maps.Copy(files, more)
	return build(t, empty.Image, files, programConfig)
}

var programConfig = v1.Config{User: "65532", Entrypoint: []string{"/bin/karmada-operator"}}

func (e *testEnv) putPrograms(t *testing.T, names ...string) {
	t.Helper()
	program := e.program(t, nil)
	for _, name := range names {
		e.push(t, distinct(program, name), name)
	}
}

func (e *testEnv) putBundle(t *testing.T, files sandbox.Files) {
	t.Helper()
	var metadata struct{ Annotations map[string]string }
	check(t, yaml.Unmarshal([]byte(files["metadata/annotations.yaml"]), &metadata))
	var csv struct {
		Metadata struct{ Name string }
		Spec     struct{ Version string }
	}
	check(t, yaml.Unmarshal([]byte(files.CSV()), &csv))
	pkg, version := metadata.Annotations["operators.operatorframework.io.bundle.package.v1"], csv.Spec.Version
	name := "bundles/" + pkg + ":" + version
	e.push(t, build(t, empty.Image, files, v1.Config{Labels: metadata.Annotations}), name)
	e.bundles = append(e.bundles, sandbox.Bundle{Package: pkg, Name: csv.Metadata.Name, Version: version, Image: e.upstream + "/" + name, Files: files})
}

// putCatalog builds what opm's Dockerfile would, with a real cache that fits these configs alone.
func (e *testEnv) putCatalog(t *testing.T, name string) {
	t.Helper()
	dir := t.TempDir()
	sandbox.Catalog{Bundles: e.bundles}.Files(t).Write(t, dir+"/configs")
	must(t, "opm", "serve", dir+"/configs", "--cache-dir", dir+"/tmp/cache", "--cache-only", "--termination-log", t.TempDir()+"/log")
	base, err := crane.Pull(e.opm)
	check(t, err)
	e.pushAs(t, build(t, base, sandbox.ReadFiles(t, os.DirFS(dir)), v1.Config{
		User: "1001", Entrypoint: []string{"/bin/opm"}, Cmd: []string{"serve", "/configs", "--cache-dir=/tmp/cache"},
		Labels: map[string]string{"operators.operatorframework.io.index.configs.v1": "/configs"},
	}), name)
}

func (e *testEnv) push(t *testing.T, image v1.Image, name string) {
	t.Helper()
	e.pushAs(t, image, e.upstream+"/"+name)
}

// pushAs takes a whole name, whose host may be a public one if hasPublicNames.
func (e *testEnv) pushAs(t *testing.T, image v1.Image, name string) {
	t.Helper()
	check(t, crane.Push(image, name, crane.WithTransport(e.proxied)))
}

// distinct gives an image a digest of its own, so that a pod shows which one it runs.
func distinct(image v1.Image, name string) v1.Image {
	return mutate.Annotations(image, map[string]string{"name": name}).(v1.Image)
}

func (e *testEnv) upstreamDigest(t *testing.T, name string) string {
	t.Helper()
	digest, err := crane.Digest(e.upstream+"/"+name, crane.WithTransport(e.proxied))
	check(t, err)
	return digest
}

func tarballAt(t *testing.T, path string) []byte {
	t.Helper()
	return sandbox.Files{"crds/bases/origin.txt": path}.Tarball(t)
}

// downloaded is what a pod prints when it has fetched all of that tarball.
func downloaded(t *testing.T, path string) string {
	t.Helper()
	return fmt.Sprintf("200 OK %x", sha256.Sum256(tarballAt(t, path)))
}

func (e *testEnv) putFile(t *testing.T, path string, content []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, e.downloads+path, bytes.NewReader(content))
	check(t, err)
	response, err := e.proxied.RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		t.Fatalf("PUT %s: %s", request.URL, response.Status)
	}
}

// build adds a layer of files, all executable, to base.
func build(t *testing.T, base v1.Image, files sandbox.Files, config v1.Config) v1.Image {
	t.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		check(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}))
		_, err := io.WriteString(writer, files[name])
		check(t, err)
	}
	check(t, writer.Close())
	return addLayer(t, base, archive.Bytes(), config)
}

func addLayer(t *testing.T, base v1.Image, archive []byte, config v1.Config) v1.Image {
	t.Helper()
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	check(t, err)
	image, err := mutate.AppendLayers(base, layer)
	check(t, err)
	file, err := image.ConfigFile()
	check(t, err)
	file.OS, file.Architecture, file.Config = "linux", runtime.GOARCH, config
	image, err = mutate.ConfigFile(image, file)
	check(t, err)
	return image
}
