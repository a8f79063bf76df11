package selection_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"
	"pgregory.net/rapid"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

// declares gives a bundle another version than its name has.
func (u *upstream) declares(bundle, version string) *upstream {
	b := &u.Bundles[slices.IndexFunc(u.Bundles, func(b declcfg.Bundle) bool { return b.Name == bundle })]
	b.Properties[0] = property.MustBuildPackage(b.Package, version)
	return u
}

func under(policy config.OnMissing, r selection.Request) selection.Request {
	r.Config.OnMissing = policy
	return r
}

// refused expects an error, which is one in the config if usage is set.
func refused(t *testing.T, u *upstream, r selection.Request, usage bool, phrases ...string) {
	t.Helper()
	_, err := selection.Select(u.load(t, t.TempDir()), r)
	if err == nil || fault.IsUsage(err) != usage {
		t.Fatalf("got %v, want an error with usage=%v", err, usage)
	}
	expect.Contains(t, err.Error(), phrases...)
}

// lastPublished makes these versions, in the channel stable, the last publication of package a.
func lastPublished(r selection.Request, versions ...string) selection.Request {
	const channel = "stable"
	if r.Published == nil {
		r.Published = map[string]*model.Package{"a": {Name: "a"}}
	}
	p, kept := r.Published["a"], model.Channel{Name: channel}
	for _, version := range versions {
		kept.Entries = append(kept.Entries, model.Entry{Name: "a.v" + version})
		p.Bundles = append(p.Bundles, &model.Bundle{Name: "a.v" + version})
		r = withHistory(r, channel, "a.v"+version)
	}
	p.Channels = append(p.Channels, kept)
	return r
}

func TestFlawedBundleCostsOnlyARunThatKeepsIt(t *testing.T) {
	chain := func() *upstream { return new(upstream).channel("a", "stable", line("1.0.0", "1.1.0", "1.2.0")...) }
	noBlob := chain()
	noBlob.Bundles = noBlob.Bundles[1:]
	for want, u := range map[string]*upstream{
		"has version 1.1.0 too": chain().declares("a.v1.0.0", "1.1.0"),
		`version "one"`:         chain().declares("a.v1.0.0", "one"),
		"olm.gvk":               chain().property("a.v1.0.0", "olm.gvk", "7"),
		"no olm.bundle blob":    noBlob,
	} {
		wantSelected(t, u, request(), "a/stable: 1.2.0")
		all := config.Package{Name: "a", Versions: "all"}
		refused(t, u, request(all), false, "bundle a.v1.0.0", want, "onMissing")
		wantSelected(t, u, under(config.Skip, request(all)), "a/stable: 1.1.0 1.2.0", "unusable a.v1.0.0")
	}
	wantSelected(t, chain().declares("a.v1.0.0", "one"), request(config.Package{Name: "a", Versions: "<2"}), "a/stable: 1.1.0 1.2.0")
}

func TestFlawedChannelCostsOnlyARunThatNeedsItsHead(t *testing.T) {
	u := new(upstream).channel("a", "stable", "2.0.0").channel("a", "forked", "0.9.0", "1.0.0", "1.1.0 replaces=1.0.0")
	wantSelected(t, u, request(config.Package{Name: "a", Channels: channels("stable")}), "a/stable: 2.0.0")
	wantSelected(t, u, request(config.Package{Name: "a", Versions: ">=1"}), "a/forked: 1.0.0 1.1.0", "a/stable: 2.0.0")
	refused(t, u, request(config.Package{Name: "a", Versions: ">=0.9"}), false, "channel forked", "a.v0.9.0, a.v1.1.0")
	wantSelected(t, u, under(config.Skip, request()), "a/stable: 2.0.0", "unusable forked")
}

func TestSkipRangeThatDoesNotParseIsNoEdge(t *testing.T) {
	u := new(upstream).channel("a", "stable", "1.0.0", "1.1.0 replaces=1.0.0", "1.2.0 replaces=1.1.0 range=<v1.2.0")
	wantSelected(t, u, withHistory(request(), "stable", "a.v1.0.0"), "a/stable: 1.1.0 1.2.0", "bridge a.v1.1.0", "repaired a.v1.2.0")
}

func TestDependencyAvoidsAFlawedProvider(t *testing.T) {
	u := providers().property("a.v1.0.0", "olm.package.required", oldB).property("b.v1.5.0", "olm.gvk", "7")
	wantSelected(t, u, request(config.Package{Name: "a"}), "a/stable: 1.0.0", "b/stable: 1.0.0")
	got := wantSelected(t, u.property("b.v1.0.0", "olm.gvk", "7"), request(config.Package{Name: "a"}), "a/stable: 1.0.0", "dependency a.v1.0.0")
	expect.Contains(t, got[0].Findings[0].Why, "invalid upstream")
}

func TestAnyGraphGivesAValidSelection(t *testing.T) {
	spool := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		version := rapid.SampledFrom([]string{"1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0"})
		var entries []string
		for _, entry := range rapid.SliceOfN(version, 1, 5).Draw(t, "entries") {
			for _, edge := range rapid.SliceOfN(rapid.SampledFrom([]string{" replaces=", " skips=", " range=<", " range=<v"}), 0, 3).Draw(t, "edges") {
				entry += edge + version.Draw(t, "from")
			}
			entries = append(entries, entry)
		}
		u := new(upstream).channel("a", "stable", entries...).channel("b", "stable", "1.0.0")
		u.declares(u.Bundles[0].Name, version.Draw(t, "twin"))
		r := withHistory(under(config.Skip, request()), "stable", "a.v"+version.Draw(t, "published"))
		r.Config.Versions = rapid.SampledFrom([]string{"heads", "all", "<1.3", "!=1.2.0"}).Draw(t, "versions")
		c := u.load(t, spool)
		packages, err := selection.Select(c, r)
		if err != nil {
			t.Fatalf("%v", err)
		}
		mustBeValid(t, c, packages)
	})
}

func TestWithdrawnPinBelongsToItsPackage(t *testing.T) {
	other := func() *upstream { return new(upstream).channel("b", "stable", "1.0.0") }
	pinned := func() selection.Request {
		return request(config.Package{Name: "a", Channels: channels("stable"), Versions: "1.0.0"}, config.Package{Name: "b"})
	}
	for what, u := range map[string]*upstream{
		"version 1.0.0 of channel stable": other().channel("a", "stable", "1.0.1"),
		"channel stable":                  other().channel("a", "next", "1.0.1"),
		"package a":                       other(),
	} {
		refused(t, u, lastPublished(pinned(), "1.0.0"), true, what+" was published before", "onMissing")
		for _, policy := range []config.OnMissing{config.Hold, config.Skip} {
			got := wantSelected(t, u, under(policy, lastPublished(pinned(), "1.0.0")), "a: nothing", "withdrawn ", "b/stable: 1.0.0")
			expect.Contains(t, got[0].Findings[0].Why, what)
			refused(t, u, under(policy, pinned()), true) // never published
		}
	}
}

func TestOnlyAPinIsWithdrawnWhileOtherVersionsMatch(t *testing.T) {
	u := new(upstream).channel("a", "stable", "1.1.0 replaces=1.0.0")
	with := func(versions string) selection.Request { return request(config.Package{Name: "a", Versions: versions}) }
	wantSelected(t, u, lastPublished(with("1.0.0 || 1.1.0"), "1.0.0", "1.1.0"), "a/stable: 1.1.0", "withdrawn ")
	wantSelected(t, u, lastPublished(with("1.x"), "1.0.0", "1.1.0"), "a/stable: 1.1.0")
	wantSelected(t, u, withHistory(with("1.0.0 || 1.1.0"), "stable", "a.v1.0.0"), "a/stable: 1.1.0") // it left the mirror earlier
}

func TestEveryPackageIncludesTheVanishedOnlyUnderHold(t *testing.T) {
	u := new(upstream).channel("b", "stable", "1.0.0")
	r := func(policy config.OnMissing) selection.Request {
		return under(policy, lastPublished(request(), "1.0.0"))
	}
	wantSelected(t, u, r(config.Hold), "a: nothing", "withdrawn ", "b/stable: 1.0.0")
	wantSelected(t, u, r(config.Skip), "b/stable: 1.0.0")
	wantSelected(t, u, r(config.Fail), "b/stable: 1.0.0")
	excluded := r(config.Hold)
	excluded.Config.ExcludePackages = []string{"a"}
	wantSelected(t, u, excluded, "b/stable: 1.0.0")
}

func TestEachChannelHasItsOwnVersions(t *testing.T) {
	u := new(upstream).channel("a", "new", line("3.7.0", "3.7.1")...).channel("a", "old", line("3.6.0", "3.6.1", "3.6.2")...)
	with := func(versions, old string) selection.Request {
		return request(config.Package{Name: "a", Versions: versions, Channels: []config.Channel{{Name: "old", Versions: old}, {Name: "new"}}})
	}
	wantSelected(t, u, with("", ">=3.6.1"), "a/new: 3.7.1", "a/old: 3.6.1 3.6.2")
	wantSelected(t, u, with("all", "heads"), "a/new: 3.7.0 3.7.1", "a/old: 3.6.2")
	refused(t, u, with("", ">=4"), true, "nothing from channel old", "from 3.6.0 to 3.6.2")
}

func TestConfigChoosesTheDefaultChannel(t *testing.T) {
	u := new(upstream).channel("a", "v2", "2.0.0").channel("a", "v1", "1.0.0")
	want := config.Package{Name: "a", DefaultChannel: "v1"}
	if got := wantSelected(t, u, request(want), "a/v1: 1.0.0", "a/v2: 2.0.0"); got[0].DefaultChannel != "v1" {
		t.Errorf("got %s", got[0].DefaultChannel)
	}
	got := wantSelected(t, u, withBroken(request(want), "a", "1.0.0"), "a/v2: 2.0.0", "default-channel v2")
	expect.Contains(t, got[0].Findings[0].Why, `the config's default channel "v1"`)
	refused(t, u, request(config.Package{Name: "a", DefaultChannel: "v3"}), true, `no channel "v3"`)
	refused(t, u, request(config.Package{Name: "a", DefaultChannel: "v1", Versions: "2"}), true, "nothing from channel v1")
}

func TestExcludedPackageIsNotEvenADependency(t *testing.T) {
	u := providers().property("a.v1.0.0", "olm.package.required", oldB).channel("forked", "stable", "1.0.0", "2.0.0")
	r := request()
	r.Config.ExcludePackages = []string{"b", "c", "forked"}
	got := wantSelected(t, u, r, "a/stable: 1.0.0", "dependency a.v1.0.0")
	expect.Contains(t, got[0].Findings[0].Why, "excludePackages")
	r.Config.ExcludePackages = append(r.Config.ExcludePackages, "a")
	refused(t, u, r, true, "lists every package")
}

func TestBuildMetadataNamesOneRebuild(t *testing.T) {
	u := new(upstream).channel("a", "stable", line("1.0.0", "1.0.0+0.9.p", "1.0.0+0.10.p")...)
	for versions, want := range map[string]string{
		"1.0.0+0.9.p":    "1.0.0+0.9.p",
		"<=1.0.0+0.9.p":  "1.0.0 1.0.0+0.9.p",
		">1.0.0+0.9.p":   "1.0.0+0.10.p",
		"!=1.0.0+0.10.p": "1.0.0 1.0.0+0.9.p",
		"1.0.0":          "1.0.0 1.0.0+0.9.p 1.0.0+0.10.p",
	} {
		wantSelected(t, u, request(config.Package{Name: "a", Versions: versions}), "a/stable: "+want)
	}
	refused(t, u, request(config.Package{Name: "a", Versions: "1.0.0+0.8.p"}), true, "selects nothing")
}

func TestExcludedVersionThatIsKeptNeedsAttention(t *testing.T) {
	u := new(upstream).channel("a", "stable", line("1.0.0", "1.1.0", "1.2.0")...)
	got := wantSelected(t, u, request(config.Package{Name: "a", Versions: ">=1 !=1.1.0"}), "a/stable: 1.0.0 1.1.0 1.2.0", "bridge a.v1.1.0", "warning a.v1.1.0")
	expect.Contains(t, got[0].Findings[1].Why, "excludes a.v1.1.0", "1.2.0 replaces it")
}

func TestNewHeadThatOLMCannotListIsReported(t *testing.T) {
	u := new(upstream).channel("a", "stable", line("1.0.0", "1.1.0")...).property("a.v1.1.0", "olm.csv.metadata", "{}")
	older := config.Package{Name: "a", Versions: "1.0.0"}
	got := wantSelected(t, u, request(older), "a/stable: 1.0.0", "warning a.v1.0.0")
	expect.Contains(t, got[0].Findings[0].Why, "packagemanifests")
	wantSelected(t, u.property("a.v1.0.0", "olm.csv.metadata", "{}"), request(older), "a/stable: 1.0.0")
}

func TestLossesAreNamedOnce(t *testing.T) {
	run := func(u *upstream, before model.Package, packages ...config.Package) (after model.Package, losses string) {
		c, r := u.load(t, t.TempDir()), request(packages...)
		r.History["a"] = before.History
		selected, err := selection.Select(c, r)
		if err != nil {
			t.Fatal(err)
		}
		after = model.Package{Name: "a"}
		if selected[0].Name == "a" {
			after = selected[0]
		}
		after.History = published(r.History, selected)["a"]
		for _, f := range selection.Losses(r.Config, c.Package("a"), before, after) {
			losses += fmt.Sprintln(f.Why)
		}
		return after, losses
	}
	both := providers().channel("a", "fast", "1.0.0")
	first, _ := run(both, model.Package{})
	_, losses := run(both, first, config.Package{Name: "a", Channels: channels("stable")})
	expect.Contains(t, losses, "channel fast was removed, because the config's channels do not list it")
	_, losses = run(both, first, config.Package{Name: "b"})
	expect.Contains(t, losses, "the package was removed, because neither packages nor --package")
	_, losses = run(new(upstream).channel("b", "stable", "1.0.0"), first)
	expect.Contains(t, losses, "the package was removed, because the source catalog no longer has it")

	cutOff := new(upstream).channel("a", "stable", "2.0.0")
	second, losses := run(cutOff, first)
	expect.Contains(t, losses, "channel fast was removed, because the source", "a cluster on a.v1.0.0 cannot upgrade to a.v2.0.0")
	if _, losses = run(cutOff, second); losses != "" {
		t.Errorf("the next run says again: %s", losses)
	}
}
