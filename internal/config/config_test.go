package config_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/selection"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

const minimal = "source:\n  catalog: quay.io/x/catalog:latest\ndestination:\n  repository: registry.example.com/olm\nsign:\n  key: cosign.key\n"

func load(text string) (*config.Config, error) {
	c, err := config.Parse(filepath.Join("etc", "recatalog.yaml"), []byte(text))
	if err != nil {
		return nil, err
	}
	return c, c.Validate(config.Checks{Versions: selection.CheckVersions, Recipe: repoint.CheckRecipe})
}

func mustLoad(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func full(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestDefaults(t *testing.T) {
	c := mustLoad(t, minimal)
	got := []string{c.Catalog().String(), c.Versions, string(c.OnMissing), string(c.Images.Pin), c.Files.BaseURL, c.Cluster.Namespace, c.Path(c.Sign.Key)}
	want := []string{"registry.example.com/olm/catalog:latest", "heads", "fail", "declared", "http://recatalog-files.olm.svc.cluster.local", "olm", "etc/cosign.key"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEquivalentFilesGiveTheSameConfig(t *testing.T) {
	text := full(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	want := mustLoad(t, text).Hash()
	for name, variant := range map[string]string{
		"BOM and CRLF":       "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":             wide,
		"JSON":               string(asJSON),
		"document markers":   "---\n" + text + "---\n# nothing\n",
		"one for a list":     strings.Replace(text, "[stable]", "stable", 1),
		"a channel as a map": strings.Replace(text, "[stable]", "[{name: stable}]", 1),
		"a bare package":     strings.Replace(text, "- name: cert-manager", "- cert-manager", 1),
		"quoted everything":  strings.NewReplacer("maxDepth: 4", `maxDepth: "4"`, "useProxy: true", `useProxy: "true"`).Replace(text),
		"a trailing slash":   strings.Replace(text, "example.com/olm\n", "example.com/olm/\n", 1),
		"a pasted NO_PROXY":  strings.Replace(text, "[.corp.example, 10.0.0.0/8]", `".corp.example, 10.0.0.0/8"`, 1),
		"no-break spaces":    strings.ReplaceAll(text, " ", "\u00a0"),
		"capitals":           strings.Replace(text, "onMissing: hold", "onMissing: Hold", 1),
		"a merge key":        strings.Replace(text, "  namespace: olm\n", "  <<: {namespace: olm}\n", 1),
	} {
		if variant == text {
			t.Errorf("%s: the variant changes nothing", name)
		}
		if c, err := load(variant); err != nil || c.Hash() != want {
			t.Errorf("%s is read as another config: %v", name, err)
		}
	}
}

func TestErrorsGiveTheKeyAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		minimal + "pakages: [a]":                                                               `recatalog.yaml line 7: pakages: unknown key; did you mean "packages"?`,
		minimal + "packages:\n- name: a\n  chanels: [b]":                                       `line 9: packages[0].chanels: unknown key; did you mean "channels"?`,
		minimal + "pin: all":                                                                   `"pin" under images`,
		minimal + "versions: all\nversions: heads":                                             "line 8: versions: duplicate key, also on line 7",
		minimal + "versions: >=1.0.0":                                                          "put quotes around",
		minimal + "images:\n\tpin: all":                                                        "indent with spaces",
		minimal + "onMissing: ignore":                                                          `line 7: onMissing: "ignore" is not one of [fail hold skip]`,
		minimal + "packages:":                                                                  "packages: is empty",
		minimal + "network:\n  pullThrough:\n    *: a.example/b":                               `put quotes around the key "*"`,
		minimal + "network: {pullThrough: {'*.io': a.example/b}}":                              `or "*" for all the others`,
		minimal + "images: {copy: false}":                                                      "line 7: images.copy: is false, but there is no cache",
		minimal + "files: {copy: false}":                                                       "set files.pullThrough",
		minimal + "files: {pullThrough: {github.com: 'https://a.example/b'}}":                  "such as https://github.com/",
		minimal + "files: {pullThrough: {'https://github.com/*': 'https://a.example/b'}}":      "a query or a *",
		minimal + "files: {pullThrough: {'https://github.com/': 'https://me:pw@a.example/b'}}": "credentials go in the registry auth file",
		minimal + "packages: [a]\nexcludePackages: a":                                          "line 8: excludePackages: lists a",
		minimal + "packages: [{name: a, channels: [{versions: all}]}]":                         "packages[0].channels[0]: has no name",
		minimal + "packages: [{name: a, channels: [{name: b, version: all}]}]":                 `did you mean "versions"`,
		minimal + "packages: [{name: a, channels: [{name: b, versions: new}]}]":                "packages[0].channels[0].versions",
		minimal + "packages: [{name: a, channels: b, defaultChannel: c}]":                      "c is not among the package's channels",
		minimal + "packages: [{name: a, upgradeFrom: '>=1.2'}]":                                "packages[0].upgradeFrom: \">=1.2\" is not one version",
		minimal + "block: {bundles: [quay.io/a/bundle:1]}":                                     "goes under block.images",
		minimal + "block: {images: ['sha256:" + strings.Repeat("a", 64) + "']}":                "a digest needs its repository",
		minimal + "trust: [{images: quay.io}]":                                                 "trust[0]: needs exactly one of key, identity and allowUnsigned",
		minimal + "trust: [{images: 'quay.io/a:1', key: a.pub}]":                               "has a tag or a digest",
		minimal + "trust: [{images: 'quay.io/*', key: a.pub}]":                                 "a prefix needs no *",
		minimal + "trust: [{images: quay.io, identity: a}]":                                    "needs all of identity, issuer and trustedRoot",
		minimal + "trust: [{images: quay.io, identity: '(', issuer: b, trustedRoot: c}]":       "trust[0].identity: error parsing regexp",
		minimal + "packages: [a, a]":                                                           "a is listed twice",
		minimal + "images: {platforms: [amd64]}":                                               "such as linux/amd64",
		minimal + "images: {extra: ['not an image']}":                                          "images.extra[0]",
		minimal + "network: {concurrency: 1.5}":                                                "expected an integer",
		minimal + "network: {plainHTTP: ['http://a.example']}":                                 "host or host:port",
		minimal + "cluster: {namespace: OLM}":                                                  "lower-case",
		minimal + "packages: [{name: a, files: [{url: 'https://u:p@h/f'}]}]":                   "would be stored in the lock",
		minimal + "packages: [{name: a, files: [{url: 'https://h/f?private_token=x'}]}]":       "would be stored in the lock",
		strings.Replace(minimal, "quay.io/x", "me:pw@quay.io/x", 1):                            "contains credentials",
		strings.Replace(minimal, "quay.io/x", "registry.example.com/olm", 1):                   "the destination's own catalog",
		minimal + "---\nversions: all":                                                         "a second YAML document",
		"- a":                                                                                  "expected a map of keys and values, such as block",
		"":                                                                                     "source.catalog: is required",
		strings.Replace(minimal, "key: cosign.key", "", 1):                                     "sign.disabled",
		strings.Replace(minimal, "registry.example", "https://registry.example", 1):            "leave the scheme off",
		strings.Replace(minimal, "registry.example.com/", "", 1):                               "must start with a registry host",
		strings.Replace(minimal, "/olm", "/olm\n  maxDepth: 1", 1):                             "is too small",
	} {
		_, err := load(text)
		if _, usage := errors.AsType[*fault.Usage](err); !usage || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a usage error with %q, for:\n%s", err, want, text)
		}
	}
}

func TestKeywordsTakeAnyCaseAndRefuseOtherWords(t *testing.T) {
	for _, key := range []struct {
		format, value, allowed string
		read                   func(*config.Config) string
	}{
		{"onMissing: %s", "hold", "fail hold skip", func(c *config.Config) string { return string(c.OnMissing) }},
		{"images: {pin: %s}", "all", "declared all none", func(c *config.Config) string { return string(c.Images.Pin) }},
		{"packages: [{name: a, pin: %s}]", "none", "declared all none", func(c *config.Config) string { return string(c.Packages[0].Pin) }},
		{"packages: [{name: a, admission: %s}]", "workloads", "pods workloads", func(c *config.Config) string { return string(c.Packages[0].Admission) }},
	} {
		if got := key.read(mustLoad(t, minimal+fmt.Sprintf(key.format, strings.ToUpper(key.value)))); got != key.value {
			t.Errorf("%s: capitals are read as %q, want %q", key.format, got, key.value)
		}
		_, err := load(minimal + fmt.Sprintf(key.format, "other"))
		if want := `"other" is not one of [` + key.allowed + "]"; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", key.format, err, want)
		}
	}
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	destination := func(keys string) string {
		return strings.Replace(minimal, "\n  repository: registry.example.com/olm", " {"+keys+"}", 1)
	}
	const mirror = "repository: a.io/olm, "
	longest := "a.io/" + strings.Repeat("x", ref.MaxMirrorPath)
	for _, test := range []struct{ key, refused, accepted string }{
		{"destination.repository", destination("repository: a.io/OLM"), destination("repository: A.io/olm")},
		{"destination.repository", destination("repository: 'a.io:65536/olm'"), destination("repository: 'a.io:65535/olm'")},
		{"destination.repository", destination("repository: '[2001:db8::1]:0/olm'"), destination("repository: '[2001:db8::1]/olm'")},
		{"destination.repository", destination("repository: " + longest + "x"), destination("repository: " + longest)},
		{"destination.pullAs", destination(mirror + "pullAs: " + longest + "x"), destination(mirror + "pullAs: " + longest)},
		{"destination.pullAs", destination(mirror + "pullAs: 'b.io:500000'"), destination(mirror + "pullAs: 'b.io:5000'")},
		{"destination.catalog", destination(mirror + "catalog: 'c:v1+2'"), destination(mirror + "catalog: 'c:v1_2'")},
		{"destination.catalog", destination(mirror + "catalog: 'c:" + strings.Repeat("t", 129) + "'"), destination(mirror + "catalog: 'c:" + strings.Repeat("t", 128) + "'")},
		{"destination.catalog", destination(mirror + "catalog: files"), destination(mirror + "catalog: runs")}, // earlier releases took runs
		{"destination.maxDepth", destination(mirror + "catalog: a/b, maxDepth: 2"), destination(mirror + "catalog: a/b, maxDepth: 3")},
		{"destination.maxDepth", destination(mirror + "maxDepth: -1"), destination(mirror + "maxDepth: 0")},
		{"destination.maxDepth", destination("repository: docker.io/acme"), destination("repository: docker.io/acme, maxDepth: 2")},
		{"destination.maxDepth", destination("repository: index.docker.io/acme, maxDepth: 3"), destination("repository: a.io/acme, pullAs: docker.io/acme")},
		{"destination.repository", destination("repository: docker.io/acme/olm, maxDepth: 3"), destination("repository: registry-1.docker.io/acme, maxDepth: 2")},
		{"source.catalog", strings.Replace(minimal, "quay.io", "quay.io:84430", 1), strings.Replace(minimal, "quay.io", "quay.io:8443", 1)},
		{"files.baseURL", minimal + "files: {baseURL: 'http://:8080'}", minimal + "files: {baseURL: 'http://files:8080'}"},
		{"files.baseURL", minimal + "files: {baseURL: 'http://files:80800/a'}", minimal + "files: {baseURL: 'http://files:/a'}"},
		{"cluster.name", minimal + "cluster: {name: 4-16}", minimal + "cluster: {name: v4-16}"},
		{"packages[0]", minimal + "packages: [{name: a, env: {A: '${release}'}}]", minimal + "packages: [{name: a, env: {A: '${version}'}}]"},
	} {
		_, err := load(test.refused)
		if _, usage := errors.AsType[*fault.Usage](err); !usage || !strings.Contains(err.Error(), test.key+":") {
			t.Errorf("got %v, want a usage error for %s, for:\n%s", err, test.key, test.refused)
		}
		if _, err := load(test.accepted); err != nil {
			t.Errorf("got %v for:\n%s", err, test.accepted)
		}
	}
}

func TestLongestRepositoryHasRoomForAnyImage(t *testing.T) {
	layout := mustLoad(t, strings.Replace(minimal, "/olm", "/"+strings.Repeat("x", ref.MaxMirrorPath), 1)).Layout()
	name := layout.Repository.Join(layout.ImagePath(ref.Image{Host: "quay.io", Path: "acme/operator"})).Name()
	if _, err := ref.Parse(name); err != nil {
		t.Error(err)
	}
	if _, err := ref.Parse(name + "x"); err == nil {
		t.Error("a longer repository would work too")
	}
}

func TestHashLeavesOutKeysAndPasswords(t *testing.T) {
	with := func(key, password, host string) *config.Config {
		return mustLoad(t, strings.Replace(minimal, "cosign.key", key, 1)+"network: {proxy: 'http://me:"+password+"@"+host+"'}")
	}
	base := with("a.key", "one", "proxy")
	if other := with("b.key", "two", "proxy"); other.Hash() != base.Hash() {
		t.Error("the hash depends on the key's path or the password")
	}
	if other := with("a.key", "one", "elsewhere"); other.Hash() == base.Hash() || other.PlanHash() != base.PlanHash() {
		t.Error("another proxy must start a run, and must not invalidate a plan")
	}
}

// The literals come from the release 443619e, in which a channel was only a name.
func TestPlainChannelNamesKeepTheReleasedHash(t *testing.T) {
	const packages = "packages: [{name: a, channels: [fast, 4.10], versions: '>=1.0.0'}, {name: b, channels: stable}, c]"
	c := mustLoad(t, minimal+packages)
	want := []string{"sha256:c5736dba1f98e450b067b6c4ee3ed215b305da87f035d79d4cbe5a106eb9c88f", "sha256:f5259898f1159f1680ff52d16246de45e5b0a80e2f9713aed806cb84a9a35fa1"}
	if diff := cmp.Diff(want, []string{c.Hash(), c.PlanHash()}); diff != "" {
		t.Error(diff)
	}
	for _, changed := range []string{
		strings.Replace(packages, "fast", "{name: fast, versions: all}", 1),
		strings.Replace(packages, "name: a", "name: a, defaultChannel: fast", 1),
		packages + "\nexcludePackages: [d]",
	} {
		if other := mustLoad(t, minimal+changed); other.Hash() == c.Hash() || other.Packages[0].RecipeHash() != c.Packages[0].RecipeHash() {
			t.Errorf("this must start a run, and rebuild no bundle: %s", changed)
		}
	}
}

func TestIgnoreAndSubstitute(t *testing.T) {
	rules := config.Images{
		Ignore: []string{"gcr.io", "quay.io/org", "busybox:1.36", "docker.io/bitnami", "*/windows-*", "nginx*"},
		Substitute: []config.Substitute{
			{From: "k8s.gcr.io", To: "registry.k8s.io"},
			{From: "k8s.gcr.io/pause", To: "quay.io/mine/pause"},
			{From: "k8s.gcr.io/pause:2.0", To: "quay.io/mine/pause:3.9"},
			{From: "bitnami", To: "bitnamilegacy"},
		},
	}
	parse := func(text string) ref.Image {
		image, err := ref.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return image
	}
	for image, want := range map[string]bool{
		"gcr.io/a/b:1": true, "us.gcr.io/a/b:1": false, "quay.io/org/a": true, "quay.io/organ/a": false, "bitnami/redis:7": true,
		"docker.io/library/busybox:1.36": true, "busybox:1.36.1": false, "ghcr.io/x/windows-agent:1": true, "nginx:1.25": true,
	} {
		if got := rules.Ignores(parse(image)); got != want {
			t.Errorf("Ignores(%s) = %v", image, got)
		}
	}
	for image, want := range map[string]string{
		"k8s.gcr.io/sig/csi:v1": "registry.k8s.io/sig/csi:v1", "k8s.gcr.io/pause:3.1": "quay.io/mine/pause:3.1",
		"k8s.gcr.io/pause:2.0": "quay.io/mine/pause:3.9", "k8s.gcr.io/pause-amd64:2.0": "registry.k8s.io/pause-amd64:2.0",
		"bitnami/redis:7": "docker.io/bitnamilegacy/redis:7", "gcr.io/other:1": "gcr.io/other:1",
	} {
		if got := rules.Fetched(parse(image)).String(); got != want {
			t.Errorf("Route(%s) = %s, want %s", image, got, want)
		}
	}
}

func TestSchemaIsCurrentAndAgreesWithTheReader(t *testing.T) {
	const path = "../../recatalog.schema.json"
	want, err := config.Schema()
	if err != nil {
		t.Fatal(err)
	}
	if committed, _ := os.ReadFile(path); !bytes.Equal(committed, want) {
		t.Fatal("recatalog.schema.json is out of date; run make schema")
	}
	schema, err := jsonschema.NewCompiler().Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	starter, err := config.Starter{Catalogs: []config.Catalog{{Source: "a.io/b", Packages: []config.Package{{Name: "e"}}}}, Repository: "c.io/d", Key: "k"}.Text()
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{minimal: true, full(t): true, string(starter): true,
		minimal + "packages: [{name: a, defaultChannel: b, channels: [b, {name: c, versions: all}]}]\nexcludePackages: [d]": true,
		minimal + "onMissing: ignore": false, minimal + "images: {pins: all}": false, "source: {catalog: x}": false} {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		_, readErr := load(text)
		if err := schema.Validate(document); (err == nil) != valid || (readErr == nil) != valid {
			t.Errorf("the schema says %v and the reader %v, for:\n%s", err, readErr, text)
		}
	}
}

func TestOnlyTheConfigsOwnDownloadsNameAHostForCredentials(t *testing.T) {
	c := mustLoad(t, minimal+`files: {baseURL: "http://files.example", pullThrough: {"https://github.com/": "https://Cache.example:8443/github"}}
network: {allowHosts: [allowed.internal], plainHTTP: [plain.example], pullThrough: {"*": images.example/all}}
packages:
- name: a
  files: [{url: "https://listed.example/${version}/crds.tgz"}]
  env: {CRDS: "${file https://env.example/crds.tgz}", DOCS: "https://docs.example/"}`)
	if diff := cmp.Diff([]string{"cache.example:8443", "listed.example", "env.example"}, c.DownloadHosts()); diff != "" {
		t.Error(diff)
	}
}

func TestACacheIsPartOfThePlanOnlyIfBundlesNameIt(t *testing.T) {
	for copies, wantSame := range map[string]bool{"true": true, "false": false} {
		for _, text := range []string{"images: {copy: %s}\nnetwork: {pullThrough: {'*': %s/b}}", "files: {copy: %s, pullThrough: {'https://a.io': 'https://%s'}}"} {
			one, other := mustLoad(t, minimal+fmt.Sprintf(text, copies, "one.example")), mustLoad(t, minimal+fmt.Sprintf(text, copies, "other.example"))
			if one.Hash() == other.Hash() || (one.PlanHash() == other.PlanHash()) != wantSame {
				t.Errorf("wrong hashes with copy: %s, for %s", copies, text)
			}
		}
	}
}

func TestTheRepositoryManagerGuidesConfigsAreValid(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guides/repository-manager.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(string(guide), "```yaml\n")[1:]
	if len(blocks) != 3 {
		t.Fatalf("the guide has %d configs", len(blocks))
	}
	for _, block := range blocks {
		text, _, _ := strings.Cut(block, "```")
		if c := mustLoad(t, text); c.ImageCache("quay.io").Host == "" {
			t.Errorf("quay.io has no cache in:\n%s", text)
		}
	}
}
