package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/refs/splice"
)

var digest = "sha256:" + strings.Repeat("ab", 32)

func find(t *testing.T, text string) Result {
	t.Helper()
	file, err := splice.Parse(t.Context(), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	found, err := Find(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	if len(found.Matches)+len(found.Findings) > 0 && CanSkip(t.Context(), []byte(text)) {
		t.Errorf("CanSkip would skip %+v", found)
	}
	return found
}

// check compares what would be looked up or reported, as "kind value".
func check(t *testing.T, cases map[string][]string) {
	t.Helper()
	for text, want := range cases {
		var got []string
		found := find(t, strings.ReplaceAll(text, "DIGEST", digest))
		for _, match := range found.Matches {
			if match.Form == URL && match.Kind != "" {
				got = append(got, "file "+match.Text)
			} else if match.Kind != "" {
				got = append(got, fmt.Sprint(match.Kind, " ", strings.ReplaceAll(match.Image.String(), digest, "DIGEST")))
			}
		}
		for _, finding := range found.Findings {
			got = append(got, fmt.Sprint("report ", finding.Kind, " ", cmp.Or(finding.Value, "nothing")))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestFindsCompleteReferences(t *testing.T) {
	check(t, map[string][]string{
		"gpu: quay.io/a/b:1.0.Final":                              {"found quay.io/a/b:1.0.Final"},
		"x: oci://ghcr.io/a/b:v1":                                 {"found ghcr.io/a/b:v1"},
		"x: localhost:5000/b:1":                                   {"found localhost:5000/b:1"},
		"x: index.docker.io/a/b:1@DIGEST":                         {"found docker.io/a/b:1@DIGEST"},
		"x: redis@DIGEST":                                         {"found docker.io/library/redis@DIGEST"},
		"package: a/b:main":                                       {"found docker.io/a/b:main"},
		"postgres_image: postgres:15":                             {"found docker.io/library/postgres:15"},
		"images:\n  db: mill:LTS-2019":                            {"found docker.io/library/mill:LTS-2019"},
		"- {name: CACHE, value: 'memcached:1.5'}":                 {"found docker.io/library/memcached:1.5"},
		"- --image\n- redis:7":                                    {"found docker.io/library/redis:7"},
		"- run --a-image=redis:7 --b=quay.io/a/b:1 >log":          {"found docker.io/library/redis:7", "found quay.io/a/b:1"},
		"x: a=quay.io/a/b:1;c=quay.io/a/b:13,quay.io/c:2":         {"found quay.io/a/b:1", "found quay.io/a/b:13", "found quay.io/c:2"},
		"x: |\n  4.2=quay.io/a/b:1\n  4.3:quay.io/a/b:2\n":        {"found quay.io/a/b:1", "found quay.io/a/b:2"},
		"x: urn:ui:select:quay.io/a/b:1":                          {"found quay.io/a/b:1"},
		`x: '{"quay.io/a/b:1": true}'`:                            {"found quay.io/a/b:1"},
		"images:\n  db: {name: 'postgres:15', url: 'cache:5000'}": {"found docker.io/library/postgres:15"},
		"x: ${IMAGE:-quay.io/a/b:1}":                              {"found quay.io/a/b:1"},
		"x: |\n  # quay.io/a/b:0\n  FROM golang:1 AS b\n":         {"found docker.io/library/golang:1"},
		"x: |\n  pull quay.io/a/b:1 && echo done: ok\n":           {"found quay.io/a/b:1"},
		`x: '[{"v": "a:\n  image: redis:7\n"}]'`:                  {"found docker.io/library/redis:7"},
		`x: '{"image": "redis:7", broken'`:                        {"found docker.io/library/redis:7"},
		`x: "quay.io\x2fa\u002fb\x3a1"`:                           {"found quay.io/a/b:1"},
		"a: &a redis:7\nimage: *a":                                {"found docker.io/library/redis:7"},
		"properties:\n  description:\n    default: a.io/b:1":      {"found a.io/b:1"},
	})
}

func TestLeavesLookAlikesAndFreeText(t *testing.T) {
	cases := map[string][]string{}
	for _, text := range []string{
		"apiVersion: apps.docker.io/v1alpha1", "x: registry.apicur.io/v1", "x: deployments/finalizers",
		"x: node-role.kubernetes.io/master:NoSchedule", "x: example.com/gpu:NoExecute", "repository: github.com/a/b",
		"x: 127.0.0.1:8080", "x: db:5432", "imageServiceAddress: images:8080", "image: db.svc:5432", "x: http://quay.io/a/b:1",
		"name: system:auth-delegator", "uri: timer:tick", "x: urn:alm:descriptor:text", "imagePullPolicy: IfNotPresent",
		"image: /assets/logo.svg", "image: Canonical:UbuntuServer:16.04-LTS:latest", "image: placeholder", "x: DIGEST",
		"runtime: python:3.12", "x: application/json", "time: '02:00'", "x: me@example.com", "- --image=$(RELATED_IMAGE_A)",
		"description: run quay.io/a/b:1", "a: b # quay.io/a/b:1", `x: '{"description": "quay.io/a/b:1"}'`,
		"x: https://example.com/docs/crds.html", "links:\n- url: https://example.com/a.yaml",
	} {
		cases[text] = nil
	}
	check(t, cases)
}

func TestJoinsSplitFields(t *testing.T) {
	env := func(pairs ...string) (text string) {
		for pair := range slices.Chunk(pairs, 2) {
			text += fmt.Sprintf("- name: %s\n  value: %s\n", pair[0], pair[1])
		}
		return text
	}
	check(t, map[string][]string{
		"repository: a/b\ntag: 1.10":                                         {"partial docker.io/a/b:1.10"},
		"image:\n  registry: quay.io\n  repository: a/b\n  tag: v1":          {"partial quay.io/a/b:v1"},
		"image:\n  hub: gcr.io\n  name: b\n  tag: v1":                        {"partial gcr.io/b:v1"},
		"image: a/b\nimageTag: v1\ndigest: DIGEST":                           {"partial docker.io/a/b:v1@DIGEST"},
		"name: b\nrepository: quay.io/a/b\ntag: v1":                          {"partial quay.io/a/b:v1"},
		"properties:\n  image:\n    default: b\n  version:\n    default: v1": {"partial docker.io/library/b:v1"},
		`x: '{"spec": {"version": "v5.4", "pd": {"baseImage": "a/pd"}}}'`:    {"partial docker.io/a/pd:v5.4"},
		"- --a-image=quay.io/a/b\n- --a-image-tag=v1":                        {"partial quay.io/a/b:v1"},
		"image: busybox": {"partial docker.io/library/busybox"},
		env("REGISTRY", "quay.io", "PROJECT", "a", "B_REPO", "b@sha256", "B_TAG", digest[7:]): {"partial quay.io/a/b@DIGEST"},
		env("I_REGISTRY", "docker.io", "I_REGISTRY_NAMESPACE", "a", "I_NAME_TAG", "init:2.5"): {"partial docker.io/a/init:2.5"},
		env("REGISTRY", "quay.io", "DB_IMAGE", "a/b:1"):                                       {"found docker.io/a/b:1", "report partial quay.io"},
	})
}

func TestAProductsNameDoesNotKeepFieldsApart(t *testing.T) {
	cases := map[string][]string{}
	for _, product := range []string{
		"INIT_APPDB", "INIT_DATABASE", "HBASE", "OS_BASE", "SCHEMA_REGISTRY", "HASHTAG", "GHOST", "COTURN", "YARN", "CURL",
		"OPEN_POLICY", "LOCAL_PATH", "HOSTNAME", "MONOREPO", "REPORTS",
	} {
		for _, names := range [][2]string{
			{"%s_IMAGE_REPOSITORY", "%s_VERSION"}, {"%s_IMAGE", "%s_IMAGE_TAG"}, {"%s_IMAGE", "%s_VERSION"},
			{"%s_REPOSITORY", "%s_TAG"}, {"IMAGE_%s", "IMAGE_%s_VERSION"},
		} {
			text := fmt.Sprintf("- {name: "+names[0]+", value: quay.io/a/b}\n- {name: "+names[1]+", value: v1}", product, product)
			cases[text] = []string{"partial quay.io/a/b:v1"}
		}
	}
	check(t, cases)
	check(t, map[string][]string{
		"databaseImage: a/b\ndatabaseVersion: v1": {"partial docker.io/a/b:v1"},
		"image_ghost: a/b\nimage_ghost_tag: v1":   {"partial docker.io/a/b:v1"},
		"pdBaseImage: a/b\npdVersion: v1":         {"partial docker.io/a/b:v1"},
		"databaseImage: a/b\ndataVersion: v1":     {"partial docker.io/a/b"},
		"imageStream: a/b\nimageStreamTag: v1":    nil,
		"imagestream: a/b\nimagestreamtag: v1":    nil,
	})
}

func TestReportsIncompleteReferences(t *testing.T) {
	check(t, map[string][]string{
		"baseImage: a/b":                                      {"report partial a/b"},
		"repository: quay.io/a/b\ntag:":                       {"report partial quay.io/a/b"},
		"- --image-registry=gcr.io":                           {"report partial gcr.io"},
		"url: quay.io/a/b":                                    {"report partial quay.io/a/b"},
		"image: quay.io/a/b:$VERSION":                         {"report partial quay.io/a/b:$VERSION"},
		"image: '{{.Registry}}/b:1'":                          {"report partial {{.Registry}}/b:1"},
		"registry: quay.io\na:\n  repository: a/b\n  tag: v1": {"report partial quay.io", "report partial a/b"},
	})
}

func TestFindsCRDArchivesAndReportsOtherDownloads(t *testing.T) {
	check(t, map[string][]string{
		"crdTarball:\n  httpSource:\n    url: https://a.example/get?v=1&x=2":                            {"file https://a.example/get?v=1&x=2"},
		"crdTarball:\n  properties:\n    httpSource:\n      default:\n        url: https://a.example/x": {"file https://a.example/x"},
		"- curl https://a.example/v1/crds.tar.gz | tar xz":                                              {"file https://a.example/v1/crds.tar.gz"},
		"- {name: CRD_URL, value: 'https://a.example/all.tgz'}":                                         {"file https://a.example/all.tgz"},
		"jar: https://a.example/job.jar":                                                                {"report download https://a.example/job.jar"},
		"chart:\n  repo: https://a.example/charts":                                                      {"report download https://a.example/charts"},
		"x: https://a.example/$(VERSION)/crds.tar.gz":                                                   {"report download https://a.example/$(VERSION)/crds.tar.gz"},
	})
}

func TestAliasesAreNotExpanded(t *testing.T) {
	text := "a0: &a0 [quay.io/a/b:1]\n"
	for n := 1; n < 50; n++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", n, n-1)
	}
	if matches := find(t, text+"loop: &loop [*loop]\n").Matches; len(matches) != 1 {
		t.Errorf("%d matches, want the anchor's alone", len(matches))
	}
}

func TestDocumentsNestedTooDeepAreSearchedAsText(t *testing.T) {
	text := "x: quay.io/a/b:1\n"
	for range maxNesting + 3 {
		text = "x: |\n  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n"
	}
	check(t, map[string][]string{text: {"found quay.io/a/b:1"}})
}

func TestTooManyReferencesIsAnError(t *testing.T) {
	file, err := splice.Parse(t.Context(), []byte("x: "+strings.Repeat("a.io/b:1 ", maxMatches+1)))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Find(t.Context(), file); err == nil {
		t.Error("no error")
	}
}

const plainCRD = `apiVersion: apiextensions.k8s.io/v1
spec:
  versions:
  - name: v1
    properties:
      image:
        description: |-
          Such as quay.io/a/b:1, see https://example.com/crds.tar.gz
        type: string
      imagePullPolicy:
        default: IfNotPresent
        enum: [Always, IfNotPresent]
      size: {type: integer, minimum: 1}
    required:
    - image
`

func TestCanSkipAPlainCRD(t *testing.T) {
	if !CanSkip(t.Context(), []byte(plainCRD)) || !CanSkip(t.Context(), []byte(strings.ReplaceAll(plainCRD, "\n", "\r\n"))) {
		t.Error("it would be parsed")
	}
}

func FuzzCanSkipAgreesWithFind(f *testing.F) {
	f.Add(plainCRD)
	for _, flow := range []string{"a: {image: nginx, tag: v1}", "image: {default: nginx}", "a: [quay.io/a/b]", "a: [--image, nginx]", "image: {name: b/c, tag: d}",
		"a:\n- {name: IMAGE, value: nginx}", "a: {b: c,\n  image: d}", "a: {registry: quay.io}", "image: [a.b]"} {
		f.Add(flow)
	}
	f.Add("a:\n- description: b\n  image: c\n")
	f.Add("a: 'b\n  c'\nimage:\n  default: >\n    d\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := splice.Parse(t.Context(), []byte(text)); err == nil {
			find(t, text)
		}
	})
}
