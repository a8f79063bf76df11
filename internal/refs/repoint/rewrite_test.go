package repoint

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

const containerField = "spec.install.spec.deployments[op].spec.template.spec.containers[manager]"

func TestOperandsOutsideRelatedImagesAreFoundWithTheirFields(t *testing.T) {
	s := testBundle("op", "1.0.0")
	s.Config.Packages = []config.Package{{Name: "op", Recipe: config.Recipe{Images: []string{"a.io/compiled:1"}}}}
	const decoy = "- {name: DOCS, value: 'https://a.io/docs/env:1'}"
	r := run(t, s, map[string]string{
		csvPath: withSamples(csv("a.io/op:1", "args: [--helper=a.io/arg:1]", "env:", "- {name: WORKER, value: 'a.io/env:1'}", decoy),
			`[{"spec": {"image": "a.io/sample:1"}}]`),
		"manifests/map.yaml":   "data:\n  conf: |\n    image: a.io/map:1 # a.io/map:1\n    other: a.io/gone:1\n",
		"tests/scorecard.yaml": "image: a.io/scorecard:1\n",
	})
	var uses []model.Use
	for _, reference := range r.bundle.References {
		uses = append(uses, reference.Uses...)
	}
	if diff := cmp.Diff([]model.Use{
		{File: csvPath, Field: containerField + ".args[0]", Before: "a.io/arg:1", After: "m.test/olm/a.io/arg:1"},
		{File: "config", Field: "images", Before: "a.io/compiled:1", After: "m.test/olm/a.io/compiled:1@" + digest},
		{File: csvPath, Field: containerField + ".env[WORKER].value", Before: "a.io/env:1", After: "m.test/olm/a.io/env:1"},
		{File: "manifests/map.yaml", Field: "data.conf.image", Before: "a.io/map:1", After: "m.test/olm/a.io/map:1"},
		{File: csvPath, Field: containerField + ".image", Before: "a.io/op:1", After: "m.test/olm/a.io/op:1@" + digest},
		{File: csvPath, Field: "metadata.annotations.alm-examples[0].spec.image", Before: "a.io/sample:1", After: "m.test/olm/a.io/sample:1"},
	}, uses); diff != "" {
		t.Error(diff)
	}
	r.contains(csvPath, decoy, "  relatedImages:\n  - name: arg-1\n    image: m.test/olm/a.io/arg:1@D\n  - name: compiled-1\n")
	r.contains("manifests/map.yaml", "    image: m.test/olm/a.io/map:1 # a.io/map:1\n    other: a.io/gone:1\n")
	r.contains("tests/scorecard.yaml", "image: a.io/scorecard:1\n")
	r.reports()
}

func TestMalformedRelatedImagesAreReportedAndTheRestRewritten(t *testing.T) {
	r := runCSV(t, testBundle("op", "1.0.0"), csv("a.io/op:1", "env:", "- {name: RELATED_IMAGE_A, value: ''}")+`  relatedImages:
  - {name: empty, image: ""}
  - {name: spaced, image: "a.io/b:check release"}
  - {name: a.io/bare, image: a.io/bare}
  - {name: op-1, image: "oci://a.io/wasm:1"}
`)
	r.reports("invalid "+csvPath+" "+containerField+".env[RELATED_IMAGE_A].value", "spec.relatedImages[empty].image", "spec.relatedImages[spaced].image a.io/b:check release")
	r.contains(csvPath, `{name: a.io/bare, image: m.test/olm/a.io/bare:latest@D}
  - {name: op-1, image: "oci://m.test/olm/a.io/wasm:1@D"}
  - name: op-1-2
    image: m.test/olm/a.io/op:1@D
`)
}

func TestEachUseKeepsAFormThatItsReaderTakes(t *testing.T) {
	tagTaken := func(r *model.Reference) { r.TagTaken = true }
	substituted := func(r *model.Reference) { r.Path, r.Tag = "b.io/y", "2" }
	for name, c := range map[string]struct {
		pin         config.Pin
		key, value  string
		change      func(*model.Reference)
		want, found string
	}{
		"declared":              {"declared", "RELATED_IMAGE_X", "a.io/x:1", nil, "m.test/olm/a.io/x:1@D", ""},
		"declared, pin none":    {"none", "RELATED_IMAGE_X", "a.io/x:1", nil, "m.test/olm/a.io/x:1", ""},
		"tag and digest":        {"none", "X", "a.io/x:1@" + digest, nil, "m.test/olm/a.io/x:1@D", ""},
		"digest alone":          {"all", "X", "a.io/x@" + digest, substituted, "m.test/olm/b.io/y@D", ""},
		"found":                 {"declared", "X", "a.io/x:1", nil, "m.test/olm/a.io/x:1", ""},
		"found, pin all":        {"all", "X", "a.io/x:1", nil, "m.test/olm/a.io/x:1@D", ""},
		"found, tag taken":      {"none", "X", "a.io/x:1", tagTaken, "m.test/olm/a.io/x:1@D", ""},
		"found, substituted":    {"declared", "X", "a.io/x:1", substituted, "m.test/olm/b.io/y:2", ""},
		"no tag gains none":     {"all", "RELATED_IMAGE_X", "a.io/x", nil, "m.test/olm/a.io/x", "only latest"},
		"no tag, and tag taken": {"all", "RELATED_IMAGE_X", "a.io/x", tagTaken, "a.io/x", "cannot hold a digest"},
		"no tag, substituted":   {"all", "X_IMAGE", "a.io/x", substituted, "a.io/x", "another tag"},
	} {
		t.Run(name, func(t *testing.T) {
			s := testBundle("op", "1.0.0")
			s.Config.Images.Pin = c.pin
			r := runCSV(t, s, csv("a.io/op:1", "env:", "- name: "+c.key, "  value: "+c.value), func(b *model.Bundle) {
				if c.change != nil {
					c.change(&b.References[1])
				}
			})
			if got := r.env(c.key); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if unpinned := r.needs.Images[1].Unpinned; c.change == nil && unpinned == strings.Contains(c.want, "@") {
				t.Errorf("Unpinned is %v for %s", unpinned, c.want)
			}
			r.reports(slices.DeleteFunc([]string{c.found}, func(s string) bool { return s == "" })...)
		})
	}
}

func TestTwoDigestsOfOneTagStayApartOnAMirrorWithAPort(t *testing.T) {
	s := testBundle("op", "1.0.0")
	s.Config.Destination.PullAs = "node.test:5000/x"
	other := "sha256:" + strings.Repeat("e", 64)
	r := runCSV(t, s, csv("a.io/op:1@"+digest, "args: ['a.io/op:1@"+other+"']"), func(b *model.Bundle) {
		b.References[1].Digest, b.References[1].TagTaken = other, true
	})
	r.contains(csvPath, "image: node.test:5000/x/a.io/op:1@D\n", "['node.test:5000/x/a.io/op:1@"+other+"']", "- name: op-1\n", "- name: op-1-2\n")
}

func TestSplitFieldsChangeOnlyTheFieldWithTheHost(t *testing.T) {
	const sample = `[{"a": {"repository": "a/b", "tag": "1"}, "image": {"registry": "docker.io", "repository": "redis", "tag": "7"}}]`
	s := testBundle("op", "1.0.0")
	r := runCSV(t, s, withSamples(csv("a.io/op:1"), sample))
	r.needsImages("declared a.io/op:1", "partial docker.io/a/b:1 unpinned", "partial docker.io/library/redis:7 unpinned")
	r.contains(csvPath, `{"repository": "m.test/olm/docker.io/a/b", "tag": "1"}`, `{"registry": "m.test/olm/docker.io/library", "repository": "redis", "tag": "7"}`)

	s.Config.Destination.MaxDepth = 2
	r = runCSV(t, s, withSamples(csv("a.io/op:1"), sample))
	r.contains(csvPath, `{"registry": "docker.io", "repository": "redis", "tag": "7"}`)
	r.reports("does not end in redis")
}

func TestSharedRegistryMovesOnlyWithAllItsImages(t *testing.T) {
	for second, want := range map[string]string{"c": "m.test/olm/a.io", "gone": "a.io"} {
		r := runCSV(t, testBundle("op", "1.0.0"), csv("a.io/op:1", "env:", "- {name: REGISTRY, value: a.io}",
			"- {name: B_REPO, value: b}", "- {name: B_TAG, value: v1}", "- {name: C_REPO, value: "+second+"}", "- {name: C_TAG, value: v1}"))
		if got := r.env("REGISTRY"); got != want || (second == "gone") != (len(r.bundle.Findings) == 1) {
			t.Errorf("with %s: got %s and %v, want %s", second, got, r.bundle.Findings, want)
		}
	}
}

func TestLookAlikeCountsOnceTheBundleShowsItIsAnImage(t *testing.T) {
	r := runCSV(t, testBundle("op", "1.0.0"), csv("postgres:15", "env:", "- {name: DB, value: 'postgres:15'}", "- {name: PEER, value: 'postgres:5432'}"))
	r.needsImages("declared docker.io/library/postgres:15 unpinned")
	r.contains(csvPath, "'m.test/olm/docker.io/library/postgres:15'", "'postgres:5432'")
}

func TestContainersBehindAnAliasAreDeclaredAndEditedOnce(t *testing.T) {
	r := runCSV(t, testBundle("op", "1.0.0"), `kind: ClusterServiceVersion
offSchema: &all
- {name: manager, image: &image a.io/op:1, env: [{name: SELF, value: *image}]}
spec:
  install: {spec: {deployments: [{name: op, spec: {template: {spec: {containers: *all}}}}]}}
`)
	r.needsImages("declared a.io/op:1")
	r.contains(csvPath, "image: &image m.test/olm/a.io/op:1@D, env: [{name: SELF, value: *image}]}")
}

func TestTarballsAndListedFilesAreRepointed(t *testing.T) {
	s := testBundle("op", "1.0.0")
	sum := strings.Repeat("A", 64)
	s.Config.Packages = []config.Package{{Name: "op", Recipe: config.Recipe{Files: []config.File{{URL: "https://a.io/${version}/job.jar", SHA256: sum}}}}}
	r := runCSV(t, s, withSamples(csv("a.io/op:1", "args: [https://a.io/1.0.0/job.jar, https://a.io/os.iso]"),
		`[{"crdTarball": {"httpSource": {"url": "https://a.io/crds.tar.gz"}}}]`))
	r.contains(csvPath, "[http://files.test/f00/job.jar, https://a.io/os.iso]", `"http://files.test/f00/crds.tar.gz"`)
	r.reports("download " + csvPath + " " + containerField + ".args[1] https://a.io/os.iso")
	if f := r.needs.Files; len(f) != 2 || f[0].Kind != model.Declared || f[0].SHA256 != strings.ToLower(sum) || f[1].Kind != model.Found {
		t.Errorf("files: %+v", f)
	}
}

func TestPullSecretIsMergedIntoEveryPodSpec(t *testing.T) {
	s := testBundle("op", "1.0.0")
	s.Config.Cluster.PullSecret = "creds"
	r := runCSV(t, s, csv("a.io/op:1")+`      - {name: other, spec: {template: {spec: {imagePullSecrets: [{name: own}]}}}}
      - {name: done, spec: {template: {spec: {imagePullSecrets: [{name: creds}]}}}}
`)
	r.contains(csvPath, "\n              imagePullSecrets:\n              - name: creds\n", "[{name: own}, {name: creds}]", "[{name: creds}]")
	if len(r.bundle.Settings) != 3 {
		t.Errorf("settings: %v", r.bundle.Settings)
	}
}

func toJSON(t *testing.T, text []byte) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestCatalogsCopyMatchesTheRewrittenBundle(t *testing.T) {
	s := testBundle("op", "1.0.0")
	s.Config.Cluster.PullSecret = "creds"
	s.Config.Packages = []config.Package{{Name: "op", Recipe: config.Recipe{
		Pin: config.PinAll, Env: map[string]string{"A": "${image a.io/a:1}"}, Args: []string{"--b=c"},
		Defaults: []config.Default{{CRD: "things.a.io", Field: "spec.image", Value: "${image a.io/a:1}"}},
	}}}
	texts := map[string]string{csvPath: withSamples(csv("a.io/op:1"), `[{"image": "a.io/sample:1"}]`), crdPath: thingCRD}
	r := run(t, s, texts)
	stored, err := json.Marshal(r.bundle)
	var b model.Bundle
	if err != nil || json.Unmarshal(stored, &b) != nil {
		t.Fatal("the bundle does not survive JSON: ", err)
	}
	s.Config.Packages = nil // the record alone must be enough
	for path, text := range texts {
		got, err := s.CatalogCopyRewriter(t.Context(), &b)(toJSON(t, []byte(text)))
		if want := toJSON(t, r.files[path]); err != nil || !json.Valid(got) || !bytes.Equal(toJSON(t, got), want) {
			t.Errorf("%s: %v\n got %s\nwant %s", path, err, got, want)
		}
	}
	if after, _ := json.Marshal(&b); !bytes.Equal(after, stored) {
		t.Error("the record changed")
	}
}

func TestCatalogsCopyAddsOnlyWhatTheBundleLacks(t *testing.T) {
	text := csv("a.io/op:1") + "  installModes: [{type: OwnNamespace, supported: true}, {type: AllNamespaces, supported: false}]\n" +
		"metadata: {annotations: {operatorframework.io/suggested-namespace: ops}}\n"
	needs, err := testBundle("op", "1.0.0").Scan(t.Context(), asBytes(map[string]string{csvPath: text}),
		[][]byte{toJSON(t, []byte(text)), []byte(`{"annotations": {"gather": "a.io/gather:1"}, "description": "a.io/prose:1"}`)})
	if err != nil {
		t.Fatal(err)
	}
	result{t: t, needs: needs}.needsImages("found a.io/gather:1 unpinned", "declared a.io/op:1")
	if needs.Images[0].Uses[0].File != "catalog" || len(needs.Images[1].Uses) != 1 {
		t.Errorf("uses: %+v", needs.Images)
	}
	if diff := cmp.Diff(model.Install{Modes: []string{"OwnNamespace"}, Namespace: "ops", Complete: true}, needs.Install); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyWhatOLMReadsIsSearched(t *testing.T) {
	r := run(t, testBundle("op", "1.0.0"), map[string]string{
		"metadata/annotations.yaml": "annotations: {operators.operatorframework.io.bundle.manifests.v1: deploy/}",
		"metadata/dense.yaml":       "x: [" + strings.Repeat("a/b,", 300_000) + "]",
		"deploy/csv.yaml":           csv("a.io/op:1"),
		"manifests/x.yaml":          "image: a.io/x:1",
		"deploy/old/csv.yaml":       csv("a.io/old:1"),
		"base/csv.yaml":             csv("a.io/base:1"),
		"etc/broken.yaml":           "image: [a.io/b:1",
	})
	r.needsImages("declared a.io/op:1", "found a.io/x:1 unpinned")
	r.contains("deploy/csv.yaml", "m.test/olm/a.io/op:1@D")
	r.reports()
}

func TestUnreadableManifestIsReported(t *testing.T) {
	s := testBundle("op", "1.0.0")
	run(t, s, map[string]string{csvPath: csv("a.io/op:1"), "manifests/bad.yaml": "image: [a.io/b:1", "metadata/dependencies.yaml": "a: [b"}).
		reports("invalid manifests/bad.yaml")
	for text, want := range map[string]string{csv("["): csvPath + " cannot be read: yaml: line", "kind: Service": "no ClusterServiceVersion"} {
		if _, err := s.Scan(t.Context(), asBytes(map[string]string{csvPath: text}), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
