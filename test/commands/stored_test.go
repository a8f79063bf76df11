package commands

import (
	"archive/tar"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/sandbox"
)

var writeSample = flag.String("write-sample", "", "write testdata/`NAME`.tar.gz with this build's formats")

// storedWorld has the three versions and the config that every sample was made with.
func storedWorld(t *testing.T) (w *world, versions []sandbox.Bundle) {
	w = newWorld(t)
	w.nameTheMirror()
	w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/bases/a.yaml": "a"}.Tarball(t))
	for n, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		operator := withTarball(version)
		if n > 0 {
			operator.Replaces = versions[n-1].Version
		}
		versions = append(versions, w.Upstream.PutOperator(operator))
	}
	w.configure(fmt.Sprintf("destination: {repository: %s/olm}\nnetwork: {plainHTTP: [%[1]s]}\nsign: {key: %q, publicKeys: [sample.pub]}", namedMirror, w.Key().Private))
	return w, versions
}

// A sample has 1.0.0 published, and two workspaces of the run for 1.1.0: one after discover, one after sign.
func TestStoredSampleIsWritten(t *testing.T) {
	if *writeSample == "" {
		t.Skip("only with -write-sample")
	}
	w, versions := storedWorld(t)
	public, err := os.ReadFile(w.Key().Public)
	expect.NoError(t, err)
	sample := sandbox.Files{"home/sample.pub": string(public)}
	sandbox.Files{"sample.pub": string(public)}.Write(t, w.Dir)
	w.offer(versions[0])
	w.run().ok()
	w.offer(versions[:2]...)
	w.workspace = ""
	w.stage("discover").ok()
	discovered := w.workspace
	w.workspace = sandbox.ReadFiles(t, os.DirFS(discovered)).Write(t, t.TempDir())
	for _, stage := range []string{"copy", "rewrite", "sign"} {
		w.stage(stage).ok()
	}
	for prefix, dir := range map[string]string{"mirror/": w.Mirror.Dir, "discover/": discovered, "sign/": w.workspace} {
		for name, text := range sandbox.ReadFiles(t, os.DirFS(dir)) {
			sample[prefix+name] = text
		}
	}
	expect.NoError(t, os.WriteFile(filepath.Join("testdata", *writeSample+".tar.gz"), sample.Tarball(t), 0o644))
}

func TestStoredFormatsOfEveryReleaseStillOpen(t *testing.T) {
	samples, _ := filepath.Glob("testdata/*.tar.gz")
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		for after, stages := range map[string][]string{"discover": {"copy", "rewrite", "sign", "publish"}, "sign": {"publish"}} {
			t.Run(filepath.Base(sample)+" after "+after, func(t *testing.T) {
				w, versions := storedWorld(t)
				w.workspace = t.TempDir()
				unpackSample(t, sample, map[string]string{"home": w.Dir, "mirror": w.Mirror.Dir, after: w.workspace})
				w.command("verify").ok("1 bundle", "1 file")
				w.command("manifests").ok("kind: Subscription")
				w.command("preload", "--out", t.TempDir()).ok(tarballURL)
				for _, stage := range stages {
					w.stage(stage).ok()
				}
				w.offer(versions...)
				rebuilt := 0
				if filepath.Base(sample) == "443619e.tar.gz" && after == "sign" {
					rebuilt = 1 // it is inspected at last, and gains the history that Quay needs
				}
				w.run().ok(fmt.Sprintf("1 bundle added, %d rebuilt, 0 dropped", rebuilt)) // 1.1.0 stays, for clusters on 1.0.0
				expect.EqualFor(t, "requests about 1.1.0", asked(w.Upstream.Stats(), "", "v1.1.0"), 0)
				w.command("verify").ok("2 bundles")
			})
		}
	}
}

// unpackSample writes each top-level directory of a sample to the place that into gives it.
func unpackSample(t *testing.T, sample string, into map[string]string) {
	t.Helper()
	file, err := os.Open(sample)
	expect.NoError(t, err)
	defer file.Close()
	expect.NoError(t, oci.Walk(t.Context(), file, &oci.Limits{Bytes: 1 << 30, Entries: 1 << 20}, func(header *tar.Header, content io.Reader) error {
		data, err := io.ReadAll(content)
		if part, name, _ := strings.Cut(header.Name, "/"); header.Typeflag == tar.TypeReg && into[part] != "" {
			sandbox.Files{name: string(data)}.Write(t, into[part])
		}
		return err
	}))
}
