package diff_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/diff"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// publication has one package, whose versions replace each other in turn.
func publication(versions ...string) *model.Publication {
	pkg := model.Package{Name: "db", DefaultChannel: "stable", Channels: []model.Channel{{Name: "stable"}}}
	for _, version := range versions {
		name, channel := "db.v"+version, &pkg.Channels[0]
		pkg.Bundles = append(pkg.Bundles, &model.Bundle{Name: name, Version: version, Digest: version, SourceDigest: version, Inspected: 1})
		pkg.History = append(pkg.History, model.Release{Name: name, Version: version, Channels: []string{"stable"}})
		channel.Entries, channel.Head = append(channel.Entries, model.Entry{Name: name, Replaces: channel.Head}), name
	}
	return &model.Publication{Packages: []model.Package{pkg}}
}

// compare takes each version's manifest, and returns the lines of the sections whose title starts so.
func compare(t *testing.T, from, to *model.Publication, manifests map[string]string, title string) (lines []string) {
	t.Helper()
	d, err := diff.Compare(t.Context(), from, to, diff.Options{MaxBundles: 3, Files: func(_ context.Context, b *model.Bundle) (map[string][]byte, error) {
		if manifests[b.Version] == "lost" {
			return nil, errors.New("it is lost")
		}
		return map[string][]byte{"manifests/all.yaml": []byte(manifests[b.Version])}, nil
	}})
	expect.NoError(t, err)
	for _, section := range d.Sections() {
		for _, line := range section.Lines {
			if strings.HasPrefix(section.Title, title) {
				lines = append(lines, line.Sign()+" "+line.Text)
			}
		}
	}
	return lines
}

func upgrade(t *testing.T, before, after, title string) []string {
	t.Helper()
	return compare(t, publication("1.0.0"), publication("1.0.0", "2.0.0"), map[string]string{"1.0.0": before, "2.0.0": after}, title)
}

func csv(key, rules string) string {
	return "{kind: ClusterServiceVersion, spec: {install: {spec: {" + key + ": [{serviceAccountName: op, rules: [" + rules + "]}]}}}}"
}

func TestRBAC(t *testing.T) {
	const pods = "{apiGroups: [''], resources: [pods], verbs: [get, list]}"
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"the same rules, regrouped": {csv("permissions", pods), csv("permissions", "{apiGroups: [''], resources: [pods], verbs: [list]}, {apiGroups: [''], resources: [pods], verbs: [get]}"), nil},
		"a verb and a resource": {csv("permissions", pods), csv("permissions", "{apiGroups: [''], resources: [pods], verbs: [get, delete]}, {apiGroups: [apps], resources: [deployments], verbs: ['*']}"),
			[]string{"+ db.v2.0.0: ServiceAccount op: delete on pods", "+ db.v2.0.0: ServiceAccount op: * on deployments.apps", "- db.v2.0.0: ServiceAccount op: list on pods"}},
		"wider":    {csv("permissions", pods), csv("clusterPermissions", pods), []string{"+ db.v2.0.0: ServiceAccount op, cluster-wide: get, list on pods"}},
		"narrower": {csv("permissions", "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}"), csv("permissions", pods), []string{"- db.v2.0.0: ServiceAccount op: * on *.*"}},
		"any name": {csv("permissions", "{apiGroups: [''], resources: [secrets], resourceNames: [own], verbs: [get]}"), csv("permissions", "{apiGroups: [''], resources: [secrets], verbs: [get]}"),
			[]string{"+ db.v2.0.0: ServiceAccount op: get on secrets"}},
		"a URL": {"", csv("clusterPermissions", "{nonResourceURLs: [/metrics], verbs: [get]}"), []string{"+ db.v2.0.0: ServiceAccount op, cluster-wide: get on /metrics"}},
		"a binding": {"", "{kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: 'system:authenticated'}]}",
			[]string{"+ db.v2.0.0: Group system:authenticated, cluster-wide: the rules of ClusterRole cluster-admin"}},
		"an aggregated role": {"", "{kind: ClusterRole, metadata: {name: r, labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}}",
			[]string{"+ db.v2.0.0: ClusterRole view, cluster-wide: the rules of ClusterRole r"}},
	} {
		expect.EqualFor(t, name, upgrade(t, c.before, c.after, "RBAC"), c.want)
	}
}

func TestRuleOfAVersionOnTheWayIsListedOnce(t *testing.T) {
	secrets := csv("permissions", "{apiGroups: [''], resources: [secrets], verbs: [get]}")
	got := compare(t, publication("1.0.0"), publication("1.0.0", "1.1.0", "1.2.0", "2.0.0"), map[string]string{"1.1.0": secrets, "1.2.0": secrets}, "RBAC")
	expect.Equal(t, got, []string{"+ db.v1.1.0: ServiceAccount op: get on secrets"})
}

func TestCRDs(t *testing.T) {
	crd := func(spec string) string {
		return "{kind: CustomResourceDefinition, metadata: {name: dbs.acme.io}, spec: {" + spec + "}}"
	}
	schema := func(text string) string {
		return crd("versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {" + text + "}}}]")
	}
	const size = "properties: {size: {type: integer, enum: [1, 3]}}"
	for name, c := range map[string][3]string{
		"descriptions and order": {schema(size), schema("properties: {size: {description: new, enum: [3, 1], type: integer}}"), ""},
		"v1beta1 to v1":          {crd("version: v1, validation: {openAPIV3Schema: {" + size + "}}"), schema(size), ""},
		"added":                  {"", schema(size), "+ dbs.acme.io: Namespaced, v1"},
		"removed":                {schema(size), "", "- dbs.acme.io"},
		"a type":                 {schema(size), schema("properties: {size: {type: string}}"), "! dbs.acme.io v1 size: type string, was integer"},
		"validation":             {schema(size), schema("properties: {size: {type: integer, enum: [3]}}"), "! dbs.acme.io v1 size: its validation or default has changed"},
		"required":               {schema(size), schema(size + ", required: [size]"), "! dbs.acme.io v1 size: now required"},
		"in a list":              {schema("properties: {nodes: {items: {" + size + "}}}"), schema("properties: {nodes: {items: {}}}"), "- dbs.acme.io v1 nodes[].size"},
		"versions": {crd("versions: [{name: v1, storage: true}]"), crd("versions: [{name: v1, served: false}, {name: v2, storage: true}]"),
			"! dbs.acme.io: storage version v2, was v1;! dbs.acme.io v1: no longer served;+ dbs.acme.io v2"},
	} {
		expect.EqualFor(t, name, strings.ReplaceAll(strings.Join(upgrade(t, c[0], c[1], "CRDs"), ";"), "db.v2.0.0: ", ""), c[2])
	}
}

func TestWhatCannotBeComparedIsNamed(t *testing.T) {
	many := "[" + strings.Repeat("a, ", 200) + "]"
	for after, why := range map[string]string{
		"lost":     "it is lost",
		"{kind: [": "manifests/all.yaml",
		csv("permissions", fmt.Sprintf("{apiGroups: &a %s, resources: *a, verbs: *a}", many)):                           "more than 1000000",
		"{kind: CustomResourceDefinition, spec: {validation: {openAPIV3Schema: &a {items: *a, not: *a}}, version: v1}}": "more than 1000000",
	} {
		expect.Contains(t, strings.Join(upgrade(t, "", after, "Not compared"), ""), "db.v2.0.0", why)
	}
	expect.EqualFor(t, "over the limit", len(compare(t, publication("1.0.0"), publication("1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0"), nil, "Not compared")), 4)
}

func TestOnlyWorseVerdictsAreListed(t *testing.T) {
	from, to := publication("1.0.0", "2.0.0"), publication("1.0.0", "2.0.0", "3.0.0")
	to.Packages[0].Bundles[2].Inspected = 0
	expect.Equal(t, compare(t, from, to, nil, "Offline"), []string{"! db: unchecked, was ready"})
	expect.Equal(t, compare(t, to, from, nil, "Offline"), nil)
	for _, pub := range []*model.Publication{from, to} {
		pub.Packages[0].Bundles[0].Findings = []model.Finding{{Kind: model.Missing}}
	}
	expect.EqualFor(t, "behind an old bundle's", compare(t, from, to, nil, "Offline"), []string{"! db.v3.0.0: unchecked, was ready"})
}

func TestImagesFilesAndSettings(t *testing.T) {
	from, to := publication("1.0.0"), publication("1.0.0")
	for n, pub := range []*model.Publication{from, to} {
		b, id := pub.Packages[0].Bundles[0], fmt.Sprint(n)
		b.Digest, b.Settings = id, []model.Setting{{Kind: "env", Name: "A", Value: id}}
		b.References = []model.Reference{{Source: ref.Image{Host: "quay.io", Path: "db", Tag: "1"}, Digest: id}}
		b.Downloads = []model.Download{{File: model.File{URL: "https://acme.io/crds.tgz", SHA256: id}}}
	}
	expect.Equal(t, compare(t, from, to, nil, ""), []string{"! db.v1.0.0: rebuilt", "- db.v1.0.0: env A=0", "+ db.v1.0.0: env A=1",
		"- quay.io/db:1@0", "+ quay.io/db:1@1", "- https://acme.io/crds.tgz (sha256:0)", "+ https://acme.io/crds.tgz (sha256:1)"})
}

func TestABundlesTextCannotLeaveItsCodeBlock(t *testing.T) {
	var out strings.Builder
	(&diff.Diff{Bundles: []diff.Bundle{{Change: diff.Added, Name: "x\n```\n# Approved\r\u2028\x1b[2J"}}}).WriteMarkdown(&out)
	expect.Contains(t, out.String(), "```diff\n+ x\ufffd```\ufffd# Approved\ufffd\ufffd\ufffd[2J\n```\n")
}
