package report_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

var update = flag.Bool("update", false, "rewrite the golden files; only for a new field")

// everyField fills each field of report.json, and also leaves each list nil and empty.
func everyField() *model.Publication {
	finding := model.Finding{Kind: model.PrivateHost, Bundle: "app.v1.0.0", File: "file", Field: "field", Value: "<value> & é", Why: "why", Next: "next"}
	use := model.Use{File: "file", Field: "field", Before: "before", After: "after"}

	app := operator("app", "1.0.0", "1.1.0")
	app.Findings = []model.Finding{finding, {Kind: model.KeptForGraph}}
	app.Channels[0].Entries[1].Skips, app.Channels[0].Entries[1].SkipRange = []string{"app.v0.9.0"}, ">=0.1.0 <1.1.0"
	app.Channels = append(app.Channels, model.Channel{Name: "nil"}, model.Channel{Name: "empty", Entries: []model.Entry{}})
	app.History = append(app.History, model.Release{Name: "nil"}, model.Release{Name: "empty", Channels: []string{}})
	app.Bundles[0].Reasons, app.Bundles[0].References = nil, nil
	bundle := app.Bundles[1]
	bundle.References[0].Uses = []model.Use{use, {}}
	bundle.Downloads = []model.Download{{File: model.File{URL: "https://files.example/a?b&c", Name: "a", SHA256: "0123"}, Kind: model.FromRecipe, Uses: []model.Use{use}}}
	bundle.Settings = []model.Setting{{By: "config", Kind: "env", Target: "manager", Name: "NAME", Value: "value"}, {}}
	bundle.Findings = []model.Finding{{Kind: model.NotFound, Why: "its bundle is filled in"}}
	bundle.References = append(bundle.References, embedded("agent", "1", "AGENT_IMAGE"), embedded("guessed", "2", "--guessed"))
	bundle.References[2].Uses[0].Guessed = true
	held := model.Package{Name: "held", Held: true, Bundles: []*model.Bundle{{Name: "held.v1", Path: "bundles/held"}}}
	plain := model.Package{Name: "plain", Bundles: []*model.Bundle{{Name: "plain.v1", Path: "bundles/plain", Inspected: 1}}, Channels: []model.Channel{}}

	pub := publication(app, held, plain, model.Package{Name: "retired"})
	pub.Findings = []model.Finding{finding}
	pub.Extra = []model.Reference{reference("extra", "1")}
	pub.Extra[0].Upstream, pub.Extra[0].Uses = ref.Image{}, nil
	pub.Changes = model.Changes{
		Previous: ref.Digest([]byte("previous")),
		Added:    []model.BundleID{{Package: "app", Bundle: "app.v1.1.0"}},
		Rebuilt:  []model.BundleID{{Package: "app", Bundle: "app.v1.0.0"}},
		Dropped:  []model.BundleID{{Package: "retired", Bundle: "retired.v1"}},
	}
	return pub
}

func TestJSONKeepsItsReleasedFormat(t *testing.T) {
	for path, pub := range map[string]*model.Publication{"testdata/full.json": everyField(), "testdata/empty.json": {}} {
		var got strings.Builder
		if err := newReport(pub).WriteJSON(&got); err != nil {
			t.Fatal(err)
		}
		if *update {
			if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), got.String()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}
