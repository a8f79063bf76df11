package selection_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

func channels(names ...string) []config.Channel {
	return model.Convert(names, func(name string) config.Channel { return config.Channel{Name: name} })
}

func request(packages ...config.Package) selection.Request {
	c := config.Defaults()
	c.Packages = packages
	return selection.Request{Config: c, History: map[string][]model.Release{}, Broken: map[string]map[string]bool{}}
}

func withHistory(r selection.Request, channel string, bundles ...string) selection.Request {
	for _, name := range bundles {
		pkg, version, _ := strings.Cut(name, ".v")
		r.History[pkg] = append(r.History[pkg], model.Release{Name: name, Version: version, Channels: []string{channel}})
	}
	return r
}

func withBroken(r selection.Request, pkg string, versions ...string) selection.Request {
	r.Broken[pkg] = map[string]bool{}
	for _, version := range versions {
		r.Broken[pkg][pkg+".v"+version] = true
	}
	return r
}

// wantSelected selects, twice, and compares a summary: a line a channel, with the head last, and then a line a finding.
func wantSelected(t *testing.T, u *upstream, r selection.Request, want ...string) []model.Package {
	t.Helper()
	c := u.load(t, t.TempDir())
	packages, err := selection.Select(c, r)
	if err != nil {
		t.Fatal(err)
	}
	mustBeValid(t, c, packages)
	if diff := cmp.Diff(want, summary(packages)); diff != "" {
		t.Fatalf("(-want +got)\n%s\n%+v", diff, packages)
	}
	r.History = published(r.History, packages)
	if again, err := selection.Select(c, r); err != nil || !cmp.Equal(packages, again) {
		t.Fatalf("a second run differs: %v\n%s", err, cmp.Diff(packages, again))
	}
	return packages
}

func summary(packages []model.Package) (lines []string) {
	for _, p := range packages {
		if len(p.Bundles) == 0 {
			lines = append(lines, p.Name+": nothing")
		}
		for _, channel := range p.Channels {
			text := p.Name + "/" + channel.Name + ":"
			for _, e := range channel.Entries {
				if e.Name != channel.Head {
					text += " " + versionOf(e.Name)
				}
			}
			lines = append(lines, text+" "+versionOf(channel.Head))
		}
		for _, f := range p.Findings {
			if f.Bundle != "" {
				lines = append(lines, fmt.Sprint(f.Kind, " ", f.Bundle))
			} else {
				lines = append(lines, fmt.Sprint(f.Kind, " ", f.Value))
			}
		}
	}
	return lines
}

func TestHeadsOfEveryChannelByDefault(t *testing.T) {
	u := new(upstream).channel("a", "stable", line("1.0.0", "1.1.0")...).channel("a", "fast", line("1.1.0", "2.0.0")...).channel("b", "stable", "0.1.0")
	got := wantSelected(t, u, request(), "a/fast: 2.0.0", "a/stable: 1.1.0", "b/stable: 0.1.0")
	want := &model.Bundle{Name: "a.v1.1.0", Version: "1.1.0", Source: "registry.example.com/a:1.1.0", Reasons: []string{"head of channel stable"}}
	if diff := cmp.Diff(want, got[0].Bundles[0]); diff != "" {
		t.Error(diff)
	}
}

func TestRangeKeepsTheBundlesBetweenSelectedOnes(t *testing.T) {
	u := new(upstream).channel("a", "stable", line("1.0.0", "2.0.0", "1.1.0", "2.1.0")...)
	got := wantSelected(t, u, request(config.Package{Name: "a", Versions: "<2.0"}), "a/stable: 1.0.0 2.0.0 1.1.0", "bridge a.v2.0.0")
	const why = "not selected, but kept because 1.1.0 replaces it in channel stable"
	expect.Contains(t, got[0].Bundles[2].Reasons[0], why)
	expect.Contains(t, got[0].Findings[0].Why, why)
}

func TestRangeNeverYieldsAHeadAboveIt(t *testing.T) {
	u := new(upstream).channel("a", "stable", "1.0.0", "1.1.0", "2.0.0 skips=1.0.0 skips=1.1.0")
	got := wantSelected(t, u, request(config.Package{Name: "a", Versions: "<2"}), "a/stable: 1.1.0", "stranded stable")
	expect.Contains(t, got[0].Findings[0].Why, "left out", "a.v1.0.0")
}

func TestRangeForAllPackagesSkipsThoseWithNoMatch(t *testing.T) {
	r := request()
	r.Config.Versions = ">=2"
	wantSelected(t, new(upstream).channel("a", "stable", "1.0.0").channel("b", "stable", "2.0.0"), r, "b/stable: 2.0.0")
}

func TestDefaultChannelIsRepaired(t *testing.T) {
	u := new(upstream).channel("a", "v3", "3.0.0").channel("a", "v1", "1.0.0").channel("a", "v2", "2.0.0")
	wantSelected(t, u, request(config.Package{Name: "a", Channels: channels("v1")}), "a/v1: 1.0.0", "default-channel v1")
	wantSelected(t, u, request(config.Package{Name: "a", Channels: channels("v1", "v2")}), "a/v1: 1.0.0", "a/v2: 2.0.0", "default-channel v1")
	wantSelected(t, u, request(config.Package{Name: "a", Versions: "<3"}), "a/v1: 1.0.0", "a/v2: 2.0.0", "default-channel v2")
	wantSelected(t, u, request(config.Package{Name: "a", Channels: channels("v1", "v3"), Versions: "1.x"}), "a/v1: 1.0.0", "default-channel v1", "warning v3")
}

func TestHeadsKeepThePathFromWhatWasPublished(t *testing.T) {
	r := func() selection.Request { return withHistory(request(), "stable", "a.v1.0.0") }
	got := wantSelected(t, new(upstream).channel("a", "stable", line("1.0.0", "1.1.0", "1.2.0")...), r(), "a/stable: 1.1.0 1.2.0", "bridge a.v1.1.0")
	expect.Contains(t, got[0].Bundles[0].Reasons[0], "upgrade path from a.v1.0.0")

	wantSelected(t, new(upstream).channel("a", "stable", "1.0.0", "1.1.0 replaces=1.0.0", "1.2.0 replaces=1.1.0 range=<1.2.0"), r(), "a/stable: 1.2.0")
	wantSelected(t, new(upstream).channel("a", "stable", "1.1.0 replaces=1.0.0", "1.2.0 replaces=1.1.0 skips=1.0.0"), r(), "a/stable: 1.2.0")
	wantSelected(t, new(upstream).channel("a", "stable", line("1.1.0", "1.2.0")...), r(), "a/stable: 1.2.0", "stranded a.v1.0.0")
}

func TestPathThroughASkippedBundleIsKeptAndReported(t *testing.T) {
	u := new(upstream).channel("a", "stable", "1.0.0", "1.1.0 skips=1.0.0", "1.2.0 skips=1.1.0")
	got := wantSelected(t, u, withHistory(request(), "stable", "a.v1.0.0"), "a/stable: 1.1.0 1.2.0", "bridge a.v1.1.0", "stranded a.v1.0.0")
	expect.Contains(t, got[0].Findings[0].Why, "1.2.0 skips it")
	expect.Contains(t, got[0].Findings[1].Why, "OLM v0 does not")
}

func TestClustersOfARemovedChannelGetAPathInAnother(t *testing.T) {
	u := new(upstream).channel("a", "stable", line("1.0.0", "1.1.0", "1.2.0")...)
	got := wantSelected(t, u, withHistory(request(), "alpha", "a.v1.0.0"), "a/stable: 1.1.0 1.2.0", "bridge a.v1.1.0", "stranded a.v1.0.0")
	expect.Contains(t, got[0].Findings[1].Next, "to channel stable")
	wantSelected(t, u, withHistory(request(config.Package{Name: "a", Channels: channels("stable")}), "alpha", "a.v1.1.0"), "a/stable: 1.2.0")
}

func TestSkippedHeadFallsBackToAnOlderVersion(t *testing.T) {
	u := new(upstream).channel("a", "stable", "1.0.0", "1.1.0 replaces=1.0.0", "1.2.0 replaces=1.0.0 skips=1.1.0")
	wantSelected(t, u, withBroken(request(), "a", "1.2.0"), "a/stable: 1.1.0")
	wantSelected(t, u, withBroken(request(), "a", "1.0.0", "1.1.0", "1.2.0"), "a: nothing")
	got := wantSelected(t, u, withHistory(withBroken(request(), "a", "1.2.0"), "stable", "a.v1.2.0"), "a/stable: 1.1.0", "stranded a.v1.2.0")
	expect.Contains(t, got[0].Findings[0].Why, "newer than that head")
}

func TestSkippedBundleStrandsThoseBelowIt(t *testing.T) {
	u := new(upstream).channel("a", "stable", line("1.0.0", "1.1.0", "1.2.0")...)
	got := wantSelected(t, u, withHistory(withBroken(request(), "a", "1.1.0"), "stable", "a.v1.0.0"), "a/stable: 1.2.0", "stranded a.v1.0.0")
	expect.Contains(t, got[0].Findings[0].Why, "a.v1.1.0, which was skipped")
}

func TestSkipRangeCrossesASkippedBundle(t *testing.T) {
	for _, tail := range [][]string{
		{"1.3.0 replaces=1.2.0 range=>=1.1.0,<1.3.0"},
		{"1.2.5 replaces=1.2.0", "1.3.0 replaces=1.2.5 range=>=1.1.0,<1.3.0"},
	} {
		u := new(upstream).channel("a", "stable", append(line("1.0.0", "1.1.0", "1.2.0"), tail...)...)
		got := wantSelected(t, u, withHistory(withBroken(request(), "a", "1.2.0"), "stable", "a.v1.0.0"), "a/stable: 1.1.0 1.3.0", "bridge a.v1.1.0")
		if steps, _ := upgrade(got[0].Channels[0], "a.v1.0.0"); !slices.Equal(steps, []string{"a.v1.1.0", "a.v1.3.0"}) {
			t.Errorf("upgrades by %v", steps)
		}
	}
}

const widget = `{"group":"c.example.com","version":"v1","kind":"Widget"}`

func providers() *upstream {
	return new(upstream).channel("a", "stable", "1.0.0").
		channel("b", "stable", line("1.0.0", "1.5.0", "2.0.0")...).
		channel("c", "stable", line("1.0.0", "1.1.0")...).channel("c", "alpha", "3.0.0").
		property("c.v1.0.0", "olm.gvk", widget).property("c.v1.1.0", "olm.gvk", widget).property("c.v3.0.0", "olm.gvk", widget)
}

const oldB = `{"packageName":"b","versionRange":"<2.0.0"}`

func TestDependenciesAreFollowed(t *testing.T) {
	u := providers().property("a.v1.0.0", "olm.package.required", oldB).property("b.v1.5.0", "olm.gvk.required", widget)
	got := wantSelected(t, u, request(config.Package{Name: "a"}), "a/stable: 1.0.0", "b/stable: 1.5.0", "c/stable: 1.1.0")
	expect.Contains(t, got[1].Bundles[0].Reasons[0], "required by a.v1.0.0", "package b <2.0.0")
	expect.Contains(t, got[2].Bundles[0].Reasons[0], "required by b.v1.5.0", "Widget")

	wantSelected(t, u, request(config.Package{Name: "a"}, config.Package{Name: "b"}),
		"a/stable: 1.0.0", "b/stable: 1.5.0 2.0.0", "bridge b.v1.5.0", "c/stable: 1.1.0")
}

func TestConstraintsAreFollowed(t *testing.T) {
	for constraint, want := range map[string][]string{
		`{"package":` + oldB + `}`: {"b/stable: 1.5.0"},
		`{"gvk":` + widget + `}`:   {"c/stable: 1.1.0"},
		`{"all":{"constraints":[{"package":` + oldB + `},{"gvk":` + widget + `}]}}`:                                                         {"b/stable: 1.5.0", "c/stable: 1.1.0"},
		`{"any":{"constraints":[{"package":{"packageName":"z","versionRange":">0.0.0"}},{"gvk":` + widget + `}]}}`:                          {"c/stable: 1.1.0"},
		`{"all":{"constraints":[{"gvk":` + widget + `},{"not":{"constraints":[{"package":{"packageName":"c","versionRange":"1.1.0"}}]}}]}}`: {"c/stable: 1.0.0"},
		`{"not":{"constraints":[{"gvk":` + widget + `}]}}`:                                                                                  nil,
		`{"cel":{"rule":"true"}}`: {"dependency a.v1.0.0"},
		`[]`:                      {"dependency a.v1.0.0"},
	} {
		u := providers().property("a.v1.0.0", "olm.constraint", constraint)
		wantSelected(t, u, request(config.Package{Name: "a"}), append([]string{"a/stable: 1.0.0"}, want...)...)
	}
}

func TestSkippedDependencyIsReported(t *testing.T) {
	u := providers().property("a.v1.0.0", "olm.package.required", oldB)
	wantSelected(t, u, withBroken(request(config.Package{Name: "a"}), "b", "1.5.0"), "a/stable: 1.0.0", "b/stable: 1.0.0")
	got := wantSelected(t, u, withBroken(request(config.Package{Name: "a"}), "b", "1.0.0", "1.5.0"), "a/stable: 1.0.0", "dependency a.v1.0.0", "b: nothing")
	expect.Contains(t, got[0].Findings[0].Why, "were skipped")
}

func TestHeldPackageStaysAsItWas(t *testing.T) {
	u := providers().property("a.v1.0.0", "olm.package.required", oldB).property("b.v2.0.0", "olm.gvk.required", widget)
	c := u.load(t, t.TempDir())
	first, err := selection.Select(c, request(config.Package{Name: "b"}))
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Replace(t.Context(), "b", bytes.NewReader(mustBeValid(t, c, first))); err != nil {
		t.Fatal(err)
	}
	r := request(config.Package{Name: "a"}, config.Package{Name: "b", Versions: "<2"})
	r.Held = map[string]bool{"b": true}
	got, err := selection.Select(c, r)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"a/stable: 1.0.0", "dependency a.v1.0.0", "b/stable: 2.0.0", "c/stable: 1.1.0"}, summary(got)); diff != "" {
		t.Fatal(diff)
	}
	expect.Contains(t, got[0].Findings[0].Why, "held back")
}

func TestConfigErrorsAreReportedTogether(t *testing.T) {
	u := providers().channel("etcd", "stable", "1.0.0")
	r := request(
		config.Package{Name: "etdc"}, config.Package{Name: "old"},
		config.Package{Name: "a", Channels: channels("stabel", "beta")},
		config.Package{Name: "b", Versions: ">=9"}, config.Package{Name: "c", Versions: "newest"})
	_, err := selection.Select(u.load(t, t.TempDir()), withHistory(r, "beta", "old.v1.0.0", "a.v0.9.0"))
	if _, ok := errors.AsType[*fault.Usage](err); !ok {
		t.Fatalf("got %v", err)
	}
	expect.Contains(t, err.Error(), `did you mean "etcd"`, "package old was published before", `did you mean "stable"`,
		"channel beta was published before", "from 1.0.0 to 2.0.0", `"newest" is not heads`)
}

func TestInvalidPackageStopsOnlyARunThatSelectsIt(t *testing.T) {
	u := providers().channel("forked", "stable", "1.0.0", "2.0.0")
	wantSelected(t, u, request(config.Package{Name: "a"}), "a/stable: 1.0.0")
	_, err := selection.Select(u.load(t, t.TempDir()), request())
	expect.Contains(t, fmt.Sprint(err), "package forked is invalid", "multiple channel heads")
}

func TestRangeSyntax(t *testing.T) {
	c := new(upstream).channel("a", "stable", line("0.9.0", "1.1.0", "1.2.0", "1.2.5", "1.3.0", "2.0.0-rc.1", "2.0.0")...).load(t, t.TempDir())
	for want, ranges := range map[string][]string{
		"1.2.0 1.2.5 1.3.0 2.0.0-rc.1 2.0.0": {">=1.2.0", ">= 1.2", ">=v1.2.0", ">1.1", " >1.1.x "},
		"1.2.0 1.2.5 1.3.0":                  {">=1.2, <2", ">=1.2,<2", "^1.2", "1.2.0 - 1.3.0", "1.2 || 1.3", ">=1.2.0 <2.0.0-0"},
		"1.2.0 1.2.5 1.3.0 2.0.0-rc.1":       {">=1.2.0 <2.0.0"},
		"1.2.0 1.2.5":                        {"1.2", "1.2.x", "1.2.*", "~1.2.0", ">1.1.0 <=1.2"},
		"1.2.0":                              {"1.2.0", "v1.2.0", "=1.2.0", "== 1.2.0", "1.2 !=1.2.5"},
		"2.0.0":                              {"heads", ">2.0.0-rc.1"},
	} {
		for _, text := range ranges {
			got, err := selection.Select(c, request(config.Package{Name: "a", Versions: text}))
			if err != nil || summary(got)[0] != "a/stable: "+want {
				t.Errorf("%q: got %v, %v; want %s", text, summary(got), err, want)
			}
		}
	}
	for _, bad := range []string{"latest", ">=", "1.2.3.4", ">=1 ||", "=>1.0.0", "1.0.0, 2.0.0", ">=1.0.0 x"} {
		if selection.CheckVersions(bad) == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
