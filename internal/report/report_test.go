package report_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
)

func text(t *testing.T, pub *model.Publication) string {
	t.Helper()
	var out strings.Builder
	if err := newReport(pub).WriteText(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestJSONHasTheSummaryAndTheNamesThatTheClusterPulls(t *testing.T) {
	pub := sample()
	var out bytes.Buffer
	var r report.Report
	if err := newReport(pub).WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(out.Bytes(), &r); err != nil {
		t.Fatal(err)
	}
	want := report.Summary{Packages: 5, WorksOffline: 2, NeedsAttention: 2, Held: 1, NotPublished: 1, Bundles: 10, Images: 11, Files: 1,
		Offline: map[model.Offline]int{model.Ready: 3, model.Redirect: 1, model.Unchecked: 0, model.Incomplete: 1}}
	if diff := cmp.Diff(want, r.Summary); diff != "" {
		t.Error(diff)
	}
	got, bundle := r.Packages[0].Bundles[4], pub.Packages[0].Bundles[4]
	for _, pair := range [][2]string{
		{r.Catalog.Name, "registry.corp.example/olm/catalog:latest"},
		{got.After, "registry.corp.example/olm/bundles/karmada-operator@" + bundle.Digest},
		{got.References[0].Before, "quay.example/team/karmada-operator:1.16.0"},
		{got.References[0].After, "registry.corp.example/olm/quay.example/team/karmada-operator:1.16.0@" + bundle.References[0].Digest},
		{got.Files[0].After, bundle.Downloads[0].Uses[0].After},
		{got.Settings[0].By, "recipe karmada"},
		{string(r.Packages[2].Status), "needs-attention"},
		{r.Packages[2].Findings[1].Bundle, "ledger-operator.v2.0.0"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}

func TestTextSaysWhoNeedsAttention(t *testing.T) {
	pub := sample()
	pub.Findings = []model.Finding{{Kind: model.Missing, Value: "quay.example/extra:1", Why: "not found"}}
	want := "Catalog registry.corp.example/olm/catalog:latest (" + pub.Catalog.Digest + `)
5 packages, 10 bundles, 11 images, 1 file. 2 bundles added, 0 rebuilt, 1 dropped.
2 of 5 operators will work offline (3 ready, 1 of them held or needing attention; 1 redirect; 1 incomplete).
  vault-operator (held): 1.0.0 references an image that upstream does not have
  the catalog (needs attention): quay.example/extra:1: not found
  ledger-operator (incomplete): a cluster on 1.0.0 cannot upgrade in channel stable (and 1 more)
  web-operator (redirect): quay.example/team/web-server:2.10: it is mirrored, but the operator's image holds this upstream name, and its pods will ask for that
`
	if diff := cmp.Diff(want, text(t, pub)); diff != "" {
		t.Error(diff)
	}
}

func TestClearChangesSaysThatNothingChanged(t *testing.T) {
	r := newReport(sample())
	r.ClearChanges(r.Catalog.Digest)
	var out strings.Builder
	if err := r.WriteText(&out); err != nil || !strings.Contains(out.String(), "No bundle has changed") {
		t.Errorf("got %q, %v", &out, err)
	}
}

// The model has no JSON tags, so one of its structs would be written with Go's field names.
func TestJSONContainsNoStructOfAnotherPackage(t *testing.T) {
	root := reflect.TypeFor[report.Report]()
	for types := []reflect.Type{root}; len(types) > 0; types = types[1:] {
		switch next := types[0]; next.Kind() {
		case reflect.Slice, reflect.Pointer, reflect.Map:
			types = append(types, next.Elem())
		case reflect.Struct:
			if next == reflect.TypeFor[time.Time]() {
				continue
			} else if next.PkgPath() != root.PkgPath() {
				t.Errorf("the report contains %v", next)
			}
			for field := range next.Fields() {
				if field.Tag.Get("json") != "-" {
					types = append(types, field.Type)
				}
			}
		}
	}
}

func TestHeadline(t *testing.T) {
	a, skipped := operator("a", "1.0.0"), model.Package{Name: "b", Findings: []model.Finding{{Kind: model.Skipped}}}
	for want, pub := range map[string]*model.Publication{
		"No operator is published":         publication(),
		"The operator will work":           publication(a, model.Package{Name: "retired"}),
		"Both operators will work offline": publication(a, operator("b", "1.0.0")),
		"1 of 2 operators will work":       publication(a, skipped),
	} {
		if got := text(t, pub); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTextIsShortAndHasNoControlCharacters(t *testing.T) {
	pub := large()
	pub.Findings = []model.Finding{{Kind: model.Invalid, Value: "\x1b[2J\nPublished\u202e" + strings.Repeat("x", 5000), Why: "no reference"}}
	got := text(t, pub)
	if strings.ContainsAny(got, "\x1b\u202e") || strings.Count(got, "\n") != 14 || len(got) > 2000 || !strings.Contains(got, "and 91 more") {
		t.Errorf("got %q", got)
	}
}

func TestTextNamesEveryLossUntilChangesAreCleared(t *testing.T) {
	pub := publication(operator("a", "1.0.0"))
	var names []string
	for n := range 100 {
		names = append(names, fmt.Sprint("package-", n))
		pub.Packages = append(pub.Packages, model.Package{Name: names[n], Findings: []model.Finding{{Kind: model.Removed, Why: "it is\ngone"}}})
	}
	want := "The operator will work offline.\nNo longer in the catalog:\n  " + strings.Join(names, ", ") + ": it is gone\n"
	if got := text(t, pub); !strings.HasSuffix(got, want) {
		t.Errorf("got %q", got)
	}
	r := newReport(pub)
	r.ClearChanges(r.Catalog.Digest)
	var out strings.Builder
	if err := r.WriteText(&out); err != nil || strings.Contains(out.String(), "gone") {
		t.Errorf("got %q, %v", &out, err)
	}
}
