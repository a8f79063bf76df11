package inspect

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

var redisDigest = "sha256:" + strings.Repeat("a1", 32)

var operatorSource = `package main

import "embed"

//go:embed assets
var assets embed.FS

//go:embed job.yaml
var job string

var version = "dev"

var upgrades = []string{"quay.io/acme/server:v1.1.0", "quay.io/acme/server:v1.2.0", "quay.io/acme/server:v1.3.0", "quay.io/acme/server:v1.4.0"}

type settings struct {
	Reloader string ` + "`env:\"RELOADER_IMAGE\" default:\"quay.io/acme/reloader:0.9.1\"`" + `
	Image    string ` + "`default:\"quay.io/acme/tools:watcher-${OPERATOR_VERSION}\"`" + `
	LogImage string ` + "`default:\"${REGISTRY}/acme/logs:2.0\"`" + `
	Version  string ` + "`default:\"${DB_VERSION}-cluster\"`" + `
	DataDir  string ` + "`default:\"${HOME}-data\"`" + `
}

var kept any = &settings{}

var all []string

//go:noinline
func use(a, b string) { all = append(all, a, b) }

//go:noinline
func whole() { use("ghcr.io/acme/db:16.2", "db") }

//go:noinline
func joined() { use("quay.io/acme/agent:"+version, "agent") }

//go:noinline
func formatted() { use("quay.io/acme/jvm:%s-jre", "21.0.3") }

//go:noinline
func pinned() { use("redis", "` + redisDigest + `") }

//go:noinline
func flags() { use("collector-image", "acme/collector") }

//go:noinline
func current() { use("quay.io/acme/server:v1.3.0", "server") }

//go:noinline
func prefix() { use("registry.k8s.io/%s:%s", "control plane") }

//go:noinline
func lookAlikes() {
	use("The image to run, for example quay.io/acme/sample:1.0. Leave it empty for the default.", "application/json")
	use("app.kubernetes.io/name", "kubernetes.example/hyperkube")
	use("apps/v1", "github.com/acme/operator")
}

func main() {
	for _, f := range []func(){whole, joined, formatted, pinned, flags, current, prefix, lookAlikes} {
		f()
	}
	entries, _ := assets.ReadDir("assets")
	println(job, upgrades[len(entries)], kept)
}
`

func operator(t *testing.T, arch string) string {
	t.Helper()
	return sandbox.Program{Arch: arch, Flags: []string{"-ldflags=-s -w -X main.version=v1.0.0"}, Files: sandbox.Files{
		"main.go":          operatorSource,
		"job.yaml":         "kind: Job\nspec:\n  containers:\n  - image: quay.io/acme/backup:3.1\n",
		"assets/ds.yaml":   "kind: DaemonSet\nspec:\n  containers:\n  - image: quay.io/acme/node:0.3\n",
		"assets/chart.tgz": string(sandbox.Files{"ui/Chart.yaml": "name: ui", "ui/values.yaml": "image: {repository: quay.io/acme/ui, tag: '5.0'}"}.Tarball(t)),
	}}.Build(t)
}

func TestGoProgram(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		t.Run(arch, func(t *testing.T) {
			result := inspectFiles(t, v1.Config{Entrypoint: []string{"/manager"}}, sandbox.Files{"manager": operator(t, arch)})
			finds(t, result, "ghcr.io/acme/db:16.2", "quay.io/acme/agent:<%s> []", "quay.io/acme/jvm:<%s-jre> [21.0.3]",
				"docker.io/library/redis:<> ["+redisDigest+"] weak", "docker.io/acme/collector:<> [] weak", "quay.io/acme/server:v1.3.0",
				"part registry.k8s.io/%s:%s", "quay.io/acme/reloader:0.9.1", "quay.io/acme/backup:3.1", "quay.io/acme/node:0.3", "quay.io/acme/ui:5.0",
				"quay.io/acme/tools:<watcher-%s> []", "part %s/acme/logs:2.0")
			expect.Equal(t, result.Patterns, []string{"%s-cluster"})
			expect.Equal(t, result.Linked, []string{"v1.0.0"})
			expect.Equal(t, candidate(t, result, "ghcr.io/acme/db").Field, "a string in main.whole")
			expect.Equal(t, candidate(t, result, "quay.io/acme/node").File, "manager!/assets/ds.yaml")
			expect.Equal(t, candidate(t, result, "docker.io/acme/collector").Override, "--collector-image")
			expect.Equal(t, candidate(t, result, "quay.io/acme/reloader").Override, "RELOADER_IMAGE")
			expect.Equal(t, candidate(t, result, "quay.io/acme/server").Others, []string{"v1.4.0", "v1.2.0", "v1.1.0"})
		})
	}
}

func TestATagThatStartsWithAWordOutranksAnUnrelatedVersion(t *testing.T) {
	program := sandbox.Program{Arch: "amd64", Files: sandbox.Files{"main.go": `package main
//go:noinline
func repository() string { return "docker.io/acme/proxy" }
//go:noinline
func image() string { return repository() + ":" + "distroless-v1.37.0" }
//go:noinline
func kubernetes() string { return "v1.35.5" }
func main() { println(image(), kubernetes()) }`}}.Build(t)
	result := inspectFiles(t, v1.Config{}, sandbox.Files{"manager": program})
	c := candidate(t, result, "docker.io/acme/proxy")
	expect.Equal(t, Choose(c, result.Linked, result.Versions, nil, []string{"distroless-v1.37.0", "v1.35.5"}),
		Choice{Images: []ref.Image{c.Image.Tagged("distroless-v1.37.0")}, IsComplete: true})
}

func TestALongLiteralHidesNoName(t *testing.T) {
	text := "image: quay.io/acme/backup:3.1\n#" + strings.Repeat("-", 1000) + "\n"
	for name, c := range map[string]struct {
		literal, problem string
		want             []string
	}{
		"a length that reaches into other data": {text + "\x00" + strings.Repeat("\x01", maxText), "", []string{"ghcr.io/acme/db", "quay.io/acme/backup"}},
		"a text over the limit":                 {text + strings.Repeat("#", maxText), "/manager: it holds a text that is over the limit of 16 MiB", []string{"ghcr.io/acme/db"}},
	} {
		t.Run(name, func(t *testing.T) {
			program := sandbox.Program{Arch: "amd64", Files: sandbox.Files{"data": c.literal, "main.go": `package main
import _ "embed"
//go:embed data
var data string
var db = "ghcr.io/acme/db:16.2"
func main() { println(db, data) }`}}.Build(t)
			result, err := New(t.TempDir()).Inspect(t.Context(), imageOf(v1.Config{}, sandbox.Files{"manager": program}.Tarball(t)))
			expect.NoError(t, err)
			expect.Equal(t, result.Problem, c.problem)
			for _, repository := range c.want {
				candidate(t, result, repository)
			}
		})
	}
}

func TestAnImageIsKnownOnlyIfWhatItRunsWasSearched(t *testing.T) {
	program := operator(t, "amd64")
	result := inspectFiles(t, v1.Config{Entrypoint: []string{"/bin/start.sh"}, Env: []string{"OPERATOR=/usr/bin/manager"}}, sandbox.Files{
		"usr/bin/manager": program,
		"usr/bin/kubectl": program,
		"usr/bin/rusty":   program[:64] + strings.Repeat("\x00", minProgram),
		"bin/start.sh":    "#!/bin/sh\nset -e\nexec ${OPERATOR} \\\n  \"$@\"\n",
	})
	for command, want := range map[string]bool{"": true, "manager": true, "sh -c /usr/bin/manager": true, "rusty": false, "kubectl": false, "python3 main.py": false} {
		expect.EqualFor(t, command, IsKnown(&result, strings.Fields(command), nil), want)
	}
}

func TestChoosingAmongARepositorysTags(t *testing.T) {
	repository, _ := ref.Parse("quay.io/acme/agent")
	for name, c := range map[string]struct {
		pattern, near, linked, versions, tags string
		patterns, want                        string
		guessed, isComplete                   bool
	}{
		"the linked version":           {linked: "1.2.0", versions: "1.1.0", tags: "1.1.0 1.2.0 1.3.0 latest", want: "1.2.0", isComplete: true},
		"a version beside it":          {near: "0.5", versions: "1.1.0", tags: "0.5 1.1.0", want: "0.5", isComplete: true},
		"a pattern":                    {pattern: "v%s-ubi", linked: "1.2.0", tags: "1.2.0 v1.2.0-ubi", want: "v1.2.0-ubi", isComplete: true},
		"no v is added":                {versions: "0.34.0 v0.28.1", tags: "v0.34.0 v0.28.1", want: "v0.28.1", isComplete: true},
		"two that fit":                 {versions: "2.0.0 1.0.0", tags: "1.0.0 2.0.0", want: "2.0.0 1.0.0", guessed: true, isComplete: true},
		"too many that fit":            {versions: "5.0 4.0 3.0 2.0 1.0", tags: "1.0 2.0 3.0 4.0 5.0", want: "5.0 4.0 3.0 2.0", guessed: true},
		"the operator's pattern":       {patterns: "%s-cluster %s-pro", versions: "1.0.0", tags: "1.0.0-cluster 2.0.0-cluster latest", want: "1.0.0-cluster", isComplete: true},
		"no pattern is needed":         {patterns: "%s-pro", versions: "1.0.0", tags: "1.0.0 1.0.0-pro", want: "1.0.0", isComplete: true},
		"no pattern fits":              {patterns: "%s-pro", versions: "1.0.0", tags: "2.0.0-pro latest", want: "latest", guessed: true},
		"only latest":                  {tags: "latest", want: "latest", isComplete: true},
		"latest, or one that it adds":  {tags: "latest 1.0.0", want: "latest", guessed: true},
		"it adds a tag that is absent": {pattern: "%s", linked: "2.0.0", tags: "latest 1.0.0"},
	} {
		choice := Choose(model.Candidate{Form: model.RepositoryName, Image: repository, Pattern: c.pattern, Tags: strings.Fields(c.near)},
			strings.Fields(c.linked), strings.Fields(c.versions), strings.Fields(c.patterns), strings.Fields(c.tags))
		expect.EqualFor(t, name, choice, Choice{model.Convert(strings.Fields(c.want), repository.Tagged), c.guessed, c.isComplete}, cmpopts.EquateEmpty())
	}
}
