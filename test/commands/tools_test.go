package commands

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func (w *world) cosign(args ...string) error {
	command := exec.CommandContext(w.ctx, tool(w.t, "cosign"), args...)
	// Anything that cosign asks of Sigstore ends at the sandbox's proxy.
	command.Env = append(w.Env(), "SSL_CERT_FILE="+w.Mirror.CAFile)
	out, err := command.CombinedOutput()
	if err != nil {
		return errors.New(string(out))
	}
	return nil
}

func (w *world) cosignVerify(key sandbox.Key, images ...string) error {
	return w.cosign(append([]string{"verify", "--insecure-ignore-tlog", "--key", key.Public}, images...)...)
}

func TestRealCosignVerifiesEverything(t *testing.T) {
	w := newWorld(t)
	tool(t, "cosign")
	w.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: w.Upstream.PutPackage("app", "1.0.0"), Platforms: []string{"linux/amd64", "linux/arm64"}})
	w.configure("")
	w.run().ok()
	expect.EqualFor(t, "hosts asked", len(w.Upstream.Stats().Hosts), 4) // two registries, the token service and the CDN
	var images []string
	for _, repository := range w.Mirror.Repositories() {
		for _, tag := range w.Mirror.Tags(w.Mirror.Host + "/" + repository) {
			if hex, ok := strings.CutPrefix(tag, "d-"); ok {
				images = append(images, w.Mirror.Host+"/"+repository+"@sha256:"+hex)
			}
		}
	}
	expect.EqualFor(t, "manifests: three of each of two images and the catalog, the bundle, its original and the lock", len(images), 12)
	expect.NoError(t, w.cosignVerify(w.Key(), images...))
	if w.cosignVerify(w.NewKey(), images[0]) == nil {
		t.Error("cosign took another key")
	}
	signature := "catalog:" + ref.SignatureTag(w.published())
	expect.Contains(t, string(payload(t, w, signature)), `"docker-reference":"`+w.Mirror.Repository+`/catalog"`)
}

func payload(t *testing.T, w *world, artifact string) []byte {
	t.Helper()
	layers, err := w.Mirror.Image(artifact).Layers()
	expect.NoError(t, err)
	content, err := layers[0].Compressed()
	expect.NoError(t, err)
	defer content.Close()
	data, err := io.ReadAll(content)
	expect.NoError(t, err)
	return data
}

// The upstream image has a cache that fits no new configs, and --cache-dir in its command.
func TestRebuiltCatalogStartsUnderRealOpm(t *testing.T) {
	w := newWorld(t)
	w.offer(w.Upstream.PutPackage("app", "1.0.0")...)
	w.run().ok()
	expect.Contains(t, w.askOpm(), "building cache")
}

func TestRealOpmTakesThePrebuiltCache(t *testing.T) {
	w := newWorld(t)
	app := w.Upstream.PutPackage("app", "1.0.0")[0]
	w.offer(app)
	w.configure(unsigned + "packages: [app]\ndestination: {prebuildCache: true}")
	w.run().ok()
	w.offer(app, w.Upstream.PutPackage("other", "1.0.0")[0])
	w.run().ok("The catalog has not changed")
	w.command("verify").ok()
	lacks(t, w.askOpm(), "building cache")

	sandbox.Catalog{Bundles: []sandbox.Bundle{app}}.Files(t).Write(t, filepath.Join(w.Dir, "fbc"))
	w.configure(unsigned + "source: {catalog: fbc}\ndestination: {prebuildCache: true, catalog: data}")
	w.run().ok()
	expect.Contains(t, w.output("catalogsource.yaml"), "cacheDir: /tmp/cache")
}

// askOpm serves the published catalog with its own command, asks for app's bundle, and returns opm's log.
func (w *world) askOpm() string {
	t := w.t
	opm := tool(t, "opm")
	root := unpackImage(t, w, sandbox.Published)
	if out, err := exec.Command(opm, "validate", filepath.Join(root, "configs")).CombinedOutput(); err != nil {
		t.Fatalf("opm validate: %s", out)
	}
	config, err := w.Mirror.Image(sandbox.Published).ConfigFile()
	expect.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	address := listener.Addr().String()
	expect.NoError(t, listener.Close())
	_, port, _ := net.SplitHostPort(address)
	args := slices.Concat(config.Config.Cmd, []string{"--port", port, "--pprof-addr=", "--termination-log=/dev/null"})

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	serve := exec.CommandContext(ctx, opm)
	if os.Geteuid() == 0 { // as in its pod: inside the image, and not as root
		program, err := os.ReadFile(opm)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(filepath.Join(root, "bin/opm"), program, 0o755))
		expect.NoError(t, os.Chmod(filepath.Join(root, "bin/opm"), 0o755))
		serve = exec.CommandContext(ctx, config.Config.Entrypoint[0])
		serve.Dir, serve.Env = "/", []string{}
		serve.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: 1001}}
	} else {
		inside := strings.NewReplacer("/configs", root+"/configs", "/tmp/cache", root+"/tmp/cache")
		for n, arg := range args {
			args[n] = inside.Replace(arg)
		}
	}
	var log bytes.Buffer
	serve.Args, serve.Stderr = append(serve.Args, args...), &log
	expect.NoError(t, serve.Start())
	ended := make(chan error)
	go func() { err := serve.Wait(); cancel(); ended <- err }()

	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	expect.NoError(t, err)
	defer conn.Close()
	bundle, err := api.NewRegistryClient(conn).GetBundleForChannel(ctx, &api.GetBundleInChannelRequest{PkgName: "app", ChannelName: "stable"}, grpc.WaitForReady(true)) //nolint:staticcheck // OLM's own question
	cancel()
	if exit := <-ended; err != nil {
		t.Fatalf("%v; opm ended with %v:\n%s", err, exit, &log)
	}
	expect.Contains(t, bundle.GetBundlePath(), w.Mirror.Repository+"/bundles/app@")
	return log.String()
}

// unpackImage keeps the modes, which decide whether another user can serve the image.
func unpackImage(t *testing.T, w *world, image string) string {
	t.Helper()
	root := t.TempDir()
	expect.NoError(t, os.Chmod(root, 0o755))
	flat := mutate.Extract(w.Mirror.Image(image))
	defer flat.Close()
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		expect.NoError(t, err)
		path := filepath.Join(root, header.Name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if header.Typeflag == tar.TypeDir {
			expect.NoError(t, os.MkdirAll(path, 0o755))
		} else {
			data, err := io.ReadAll(archive)
			expect.NoError(t, err)
			expect.NoError(t, os.WriteFile(path, data, 0o600))
		}
		expect.NoError(t, os.Chmod(path, header.FileInfo().Mode()))
	}
}
