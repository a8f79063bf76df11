package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestFilesOnDisk(t *testing.T) {
	for name, c := range map[string]struct {
		files sandbox.Files
		want  []string
	}{
		"a manifest": {sandbox.Files{"bindata/ds.yaml": "kind: DaemonSet\nspec:\n  containers:\n  - image: quay.io/acme/agent:1.2\n  - image: redis:7.2\n"},
			[]string{"quay.io/acme/agent:1.2", "docker.io/library/redis:7.2"}},
		"no tag means latest": {sandbox.Files{"a.yaml": "containers:\n- image: quay.io/acme/agent\n"}, []string{"quay.io/acme/agent"}},
		"JSON":                {sandbox.Files{"a.json": `{"proxyImage": "ghcr.io/acme/proxy:v2.0.1"}`}, []string{"ghcr.io/acme/proxy:v2.0.1"}},
		"a Go template": {sandbox.Files{"a.yaml.tmpl": "{{ if .On }}\nimage: quay.io/acme/agent:{{ .Version }}\n{{ end }}\n"},
			[]string{"quay.io/acme/agent:<%s> []"}},
		"a template with no registry": {sandbox.Files{"a.yaml": "image: {{ .Registry }}/acme/agent:1.0\n"}, []string{"part .../acme/agent"}},
		"a start script": {sandbox.Files{"start": "#!/bin/sh\nexport AGENT_IMAGE=${AGENT_IMAGE:-quay.io/acme/agent:1.2}\nexec manager\n"},
			[]string{"quay.io/acme/agent:1.2"}},
		"prose, samples and the base image's files": {sandbox.Files{
			"crd.yaml":       "description: The image to run, such as quay.io/acme/prose:1.0, or none.\n",
			"samples/a.yaml": "image: quay.io/acme/sample:1.0\n",
			"usr/lib/python3.12/site-packages/a.yaml": "image: quay.io/acme/python:1.0\n",
			"README.md": "image: quay.io/acme/readme:1.0\n",
			"b.yaml":    "image: registry.example.com/acme/placeholder:1.0\n",
		}, nil},
	} {
		t.Run(name, func(t *testing.T) { finds(t, inspectFiles(t, v1.Config{}, c.files), c.want...) })
	}
}

func TestOfATableOfVersionsOnlyTheHighestIsTaken(t *testing.T) {
	table := "versions:\n"
	for _, version := range []string{"1.9", "1.10", "1.7", "1.8"} {
		table += "- image: quay.io/acme/db:" + version + "\n"
	}
	result := inspectFiles(t, v1.Config{}, sandbox.Files{"versions.yaml": table})
	finds(t, result, "quay.io/acme/db:1.10")
	expect.Equal(t, result.Candidates[0].Others, []string{"1.9", "1.8", "1.7"})
	expect.EqualFor(t, "guessed", result.Candidates[0].Guessed, true)
}

var chart = sandbox.Files{
	"Chart.yaml":                 "name: cache\nversion: 0.4.0\nappVersion: \"7.2.4\"\nannotations: {images: 'image: quay.io/acme/listed:1'}\n",
	"values.yaml":                "image: {repository: quay.io/acme/cache, tag: ''}\nexporter: {image: {registry: ghcr.io, repository: acme/exporter, tag: '1.10'}}\nproxy: {image: {tag: '3.1'}}\n",
	"templates/pod.yaml":         "containers:\n- image: \"{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}\"\n- image: quay.io/acme/fixed:2.0\n",
	"templates/tests/probe.yaml": "image: busybox:1.36\n",
	"charts/proxy/Chart.yaml":    "name: proxy\nappVersion: '1.0'\n",
	"charts/proxy/values.yaml":   "image: {repository: quay.io/acme/proxy, tag: '2.0'}\n",
}

func below(dir string, files sandbox.Files) sandbox.Files {
	moved := sandbox.Files{}
	for name, text := range files {
		moved[dir+name] = text
	}
	return moved
}

func TestHelmChartAsFilesOrPackaged(t *testing.T) {
	watches := sandbox.Files{"opt/helm/watches.yaml": "- {kind: Cache, chart: helm-charts/cache, overrideValues: {exporter.image.tag: '1.11'}}"}
	for name, files := range map[string]sandbox.Files{
		"files":    below("opt/helm/helm-charts/cache/", chart),
		"packaged": {"opt/helm/helm-charts/cache-0.4.0.tgz": string(below("cache/", chart).Tarball(t))},
	} {
		t.Run(name, func(t *testing.T) {
			result := inspectFiles(t, v1.Config{Entrypoint: []string{"helm-operator"}}, watches, files)
			finds(t, result, "quay.io/acme/cache:<> [7.2.4]", "quay.io/acme/cache:7.2.4 weak", "ghcr.io/acme/exporter:1.11", "quay.io/acme/fixed:2.0", "quay.io/acme/proxy:3.1")
			expect.EqualFor(t, "known", IsKnown(&result, nil, nil), true)
		})
	}
}

func TestAnsibleRole(t *testing.T) {
	result := inspectFiles(t, v1.Config{Env: []string{"DEFAULT_DB_VERSION=15.4"}}, below("opt/ansible/", sandbox.Files{
		"watches.yaml": "- {kind: Web, role: web}",
		"roles/web/defaults/main.yml": "web_image: quay.io/acme/web\nweb_image_version: \"2.10\"\n" +
			"db_tag: \"{{ lookup('env', 'DEFAULT_DB_VERSION') or 'latest' }}\"\nloop_a: '{{ loop_b }}'\nloop_b: '{{ loop_a }}'\n",
		"roles/web/templates/db.yaml.j2": "{% if db %}\nimage: 'quay.io/acme/db:{{ db_tag }}'\n{% endif %}\nname: {{ loop_a }}\n",
		"roles/web/molecule/a.yml":       "image: quay.io/acme/test:1\n",
	}))
	finds(t, result, "quay.io/acme/web:2.10", "quay.io/acme/db:15.4")
	expect.EqualFor(t, "known", IsKnown(&result, []string{"ansible-operator"}, nil), true)
}

func TestJars(t *testing.T) {
	library := jar(t, sandbox.Files{
		"io/acme/Agent.class":  class("quay.io/acme/agent:\x01", "2.3.4", "java/lang/Object", "application/json"),
		"io/fabric8/Doc.class": class("quay.io/acme/library:1.0"),
	})
	result := inspectFiles(t, v1.Config{Cmd: []string{"sh", "-c", "exec java -jar /app.jar"}}, sandbox.Files{"app.jar": jar(t, sandbox.Files{
		"application.properties": "broker.image=${BROKER:quay.io/acme/broker:4.0.1}\nquarkus.jib.base-jvm-image=quay.io/acme/base:1\n%test.broker.image=quay.io/acme/test:1\n",
		"io/acme/Db.class":       class("ghcr.io/acme/db:16.2"),
		"BOOT-INF/lib/agent.jar": library,
	})})
	finds(t, result, "quay.io/acme/broker:4.0.1", "ghcr.io/acme/db:16.2", "quay.io/acme/agent:<%s> [2.3.4]")
	expect.Equal(t, candidate(t, result, "quay.io/acme/agent").File, "app.jar!/BOOT-INF/lib/agent.jar!/io/acme/Agent.class")
	expect.EqualFor(t, "known", IsKnown(&result, nil, nil), true)
	expect.EqualFor(t, "known with another command", IsKnown(&result, []string{"python3"}, nil), false)
}

func TestENV(t *testing.T) {
	result := inspectFiles(t, v1.Config{Env: []string{"PATH=/usr/bin:/bin", "SIDECAR=quay.io/acme/sidecar:0.7", "BASE_IMAGE=quay.io/acme/base:1", "APP_VERSION=1.2.3"}})
	finds(t, result, "quay.io/acme/sidecar:0.7")
	expect.Equal(t, result.Env, map[string]string{"SIDECAR": "quay.io/acme/sidecar:0.7"})
	expect.Equal(t, result.Linked, []string{"1.2.3"})
	expect.EqualFor(t, "known", IsKnown(&result, nil, nil), false)
}

func TestLaterLayersHideEarlierFiles(t *testing.T) {
	names := func(name string) string { return "image: quay.io/acme/" + name + ":1.0\n" }
	lower := sandbox.Files{"kept.yaml": names("kept"), "replaced.yaml": names("old"), "emptied.yaml": names("emptied"),
		"deleted.yaml": names("deleted"), "gone/a.yaml": names("gone"), "opaque/a.yaml": names("hidden")}
	upper := sandbox.Files{"replaced.yaml": names("new"), "emptied.yaml": "", ".wh.deleted.yaml": "", ".wh.gone": "", "opaque/.wh..wh..opq": "", "opaque/b.yaml": names("over")}
	finds(t, inspectFiles(t, v1.Config{}, lower, upper), "quay.io/acme/kept:1.0", "quay.io/acme/new:1.0", "quay.io/acme/over:1.0")
}

func TestWhatIsOverALimitOrDamagedIsAProblemAndTheRestIsRead(t *testing.T) {
	nested := jar(t, sandbox.Files{"a.properties": "a=b"})
	for range maxNesting {
		nested = jar(t, sandbox.Files{"inner.jar": nested})
	}
	var many strings.Builder
	for n := range maxCandidates + 1 {
		fmt.Fprintf(&many, "- image: quay.io/many/n%d:1.0\n", n)
	}
	for want, layer := range map[string][]byte{
		"nested over the limit of 3":        sandbox.Files{"a.jar": nested}.Tarball(t),
		"/a.yaml: it holds a text":          sandbox.Files{"a.yaml": strings.Repeat("#", maxText+1)}.Tarball(t),
		"more than the limit of 300 images": sandbox.Files{"a.yaml": many.String()}.Tarball(t),
		"/a.jar: zip":                       sandbox.Files{"a.jar": "PK and no more"}.Tarball(t),
		"the archive is corrupt":            sandbox.Files{"a.yaml": many.String()}.Tarball(t)[:300],
	} {
		scratch := t.TempDir()
		result, err := New(scratch).Inspect(t.Context(), imageOf(v1.Config{}, layer, sandbox.Files{"b.yaml": "image: ghcr.io/acme/db:1.0"}.Tarball(t)))
		expect.NoError(t, err)
		expect.Contains(t, result.Problem, want)
		candidate(t, result, "ghcr.io/acme/db")
		left, _ := os.ReadDir(scratch)
		expect.EqualFor(t, "files left behind", len(left), 0)
	}
}

func TestAFailedDownloadOrDiskIsAnErrorAndNoProblemOfTheImage(t *testing.T) {
	layer := sandbox.Files{"a.jar": jar(t, sandbox.Files{"a.properties": "image=quay.io/acme/a:1"})}.Tarball(t)
	dropped := errors.New("dropped")
	for _, size := range []int{0, len(layer) / 2, len(layer)} { // a wrong digest shows only at the end
		image := imageOf(v1.Config{}, layer)
		image.Read = func(_ oci.Descriptor, use func(io.Reader) error) error {
			return use(io.MultiReader(bytes.NewReader(layer[:size]), iotest.ErrReader(dropped)))
		}
		_, err := New(t.TempDir()).Inspect(t.Context(), image)
		expect.ErrorIs(t, err, dropped)
	}
	_, err := New(filepath.Join(t.TempDir(), "absent")).Inspect(t.Context(), imageOf(v1.Config{}, layer))
	expect.ErrorIs(t, err, fs.ErrNotExist)
}

func TestASharedLayerIsReadOnce(t *testing.T) {
	base, inspector, reads := sandbox.Files{"a.yaml": "image: quay.io/acme/a:1.0"}.Tarball(t), New(t.TempDir()), 0
	for _, name := range []string{"b", "c"} {
		image := imageOf(v1.Config{}, base, sandbox.Files{"own.yaml": "image: quay.io/acme/" + name + ":1.0"}.Tarball(t))
		read := image.Read
		image.Read = func(layer oci.Descriptor, use func(io.Reader) error) error {
			reads++
			return read(layer, use)
		}
		result, err := inspector.Inspect(t.Context(), image)
		expect.NoError(t, err)
		finds(t, result, "quay.io/acme/a:1.0", "quay.io/acme/"+name+":1.0")
	}
	expect.EqualFor(t, "layers read", reads, 3)
}

func FuzzFiles(f *testing.F) {
	f.Add("c/values.yaml", chart["values.yaml"], chart["templates/pod.yaml"])
	f.Add("c/defaults/main.yml", "a: &a {b: *a}\nimage: '{{ image }}'", "image: {{ a.b | default('quay.io/a/b:1') }}")
	f.Add("c/A.class", class("quay.io/a/b:\x01", "1.2"), "{% if %}")
	f.Add("c/start", "#!/bin/sh\nIMAGE=quay.io/a/b:$V\nexec \\\n a", "{{")
	f.Fuzz(func(t *testing.T, name, text, template string) {
		if !fs.ValidPath(name) || strings.Contains(name, "\x00") {
			return
		}
		result := inspectFiles(t, v1.Config{}, sandbox.Files{"c/Chart.yaml": "name: c", "c/templates/a.yaml": template, name: text})
		for _, c := range result.Candidates {
			if strings.Contains(c.Image.String(), gap) && !strings.Contains(text+template, gap) || c.Form == "" {
				t.Fatalf("%+v", c)
			}
		}
	})
}
