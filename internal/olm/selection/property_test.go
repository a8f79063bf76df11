package selection_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/blang/semver/v4"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

// TestMain sets defaults that -rapid.seed and -rapid.checks still override.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

const versionCount = 10

func version(n int) string { return fmt.Sprintf("1.%d.0", n) }

func oneIn(t *rapid.T, n int) bool { return rapid.IntRange(1, n).Draw(t, "chance") == n }

func anyVersion(t *rapid.T) string {
	return version(rapid.IntRange(0, versionCount-1).Draw(t, "version"))
}

// randomChannel draws a valid graph: a replaces chain, with side entries that a later one skips.
func randomChannel(t *rapid.T) []string {
	var versions []string
	for n := range versionCount {
		if !oneIn(t, 5) || n == versionCount-1 {
			versions = append(versions, version(n))
		}
	}
	if at := rapid.IntRange(0, len(versions)-1).Draw(t, "swap"); at > 0 && oneIn(t, 4) {
		versions[at-1], versions[at] = versions[at], versions[at-1]
	}
	var entries, unskipped []string
	tip := ""
	for n, v := range versions {
		entry, side := v, n < len(versions)-1 && oneIn(t, 4)
		switch {
		case side && n > 0 && oneIn(t, 2):
			entry += " replaces=" + versions[n-1]
		case tip != "" && (!side || oneIn(t, 2)):
			entry += " replaces=" + tip
		}
		unskipped = slices.DeleteFunc(unskipped, func(skipped string) bool {
			skips := n == len(versions)-1 || oneIn(t, 2)
			if skips {
				entry += " skips=" + skipped
			}
			return skips
		})
		if !side && oneIn(t, 12) { // real catalogs skip what they replace, too
			for _, earlier := range versions[:n] {
				entry += " skips=" + earlier
			}
		}
		if oneIn(t, 3) {
			entry += " range=>=" + anyVersion(t) + ",<" + rapid.SampledFrom([]string{v, v, anyVersion(t)}).Draw(t, "bound")
		}
		entries = append(entries, entry)
		if side {
			unskipped = append(unskipped, v)
		} else {
			tip = v
		}
	}
	return entries
}

type scenario struct {
	catalog *catalog.Catalog
	request selection.Request
}

func randomScenario(t *rapid.T, spool string, names ...string) scenario {
	u := new(upstream)
	r := selection.Request{Config: config.Defaults(), History: map[string][]model.Release{}, Broken: map[string]map[string]bool{}}
	breaks := oneIn(t, 2)
	for n, name := range names {
		for _, channel := range []string{"stable", "fast"}[:rapid.IntRange(1, 2).Draw(t, "channels")] {
			u.channel(name, channel, randomChannel(t)...)
			for range rapid.IntRange(0, 2).Draw(t, "published") {
				v := anyVersion(t)
				r.History[name] = append(r.History[name], model.Release{Name: name + ".v" + v, Version: v, Channels: []string{channel}})
			}
		}
		if n == 0 || oneIn(t, 3) {
			last, first := version(versionCount-1), versionOf(u.Channels[len(u.Channels)-1].Entries[0].Name)
			choices := []string{"heads", "all", ">=" + anyVersion(t), "<=" + first + " || <" + anyVersion(t), anyVersion(t) + " || " + last}
			r.Config.Packages = append(r.Config.Packages, config.Package{Name: name, Versions: rapid.SampledFrom(choices).Draw(t, "versions")})
		}
		r.Broken[name] = map[string]bool{}
	}
	for _, b := range u.Bundles {
		if breaks && oneIn(t, 6) {
			r.Broken[b.Package][b.Name] = true
		}
		if other := rapid.SampledFrom(names).Draw(t, "dependency"); other != b.Package && oneIn(t, 3) {
			bound := rapid.SampledFrom([]string{"<", ">="}).Draw(t, "operator") + anyVersion(t)
			u.property(b.Name, "olm.package.required", fmt.Sprintf(`{"packageName":%q,"versionRange":%q}`, other, bound))
		}
	}
	return scenario{u.load(t, spool), r}
}

func (s scenario) run(t *rapid.T) []model.Package {
	packages, err := selection.Select(s.catalog, s.request)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return packages
}

func (s scenario) source(pkg, channel string) model.Channel {
	channels := s.catalog.Package(pkg).Channels
	return channels[slices.IndexFunc(channels, func(c model.Channel) bool { return c.Name == channel })]
}

func reported(p model.Package, kind model.FindingKind, bundle, value string) bool {
	return slices.ContainsFunc(p.Findings, func(f model.Finding) bool { return f.Kind == kind && f.Bundle == bundle && f.Value == value })
}

func TestRandomGraphsStayValidAndKeepTheirPaths(t *testing.T) {
	spool := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := randomScenario(t, spool, "a", "b", "c")
		packages := s.run(t)
		mustBeValid(t, s.catalog, packages)
		for _, p := range packages {
			for _, channel := range p.Channels {
				s.checkEdges(t, p, channel)
				s.checkPaths(t, p, channel)
			}
			for _, b := range p.Bundles {
				if s.request.Broken[p.Name][b.Name] || len(b.Reasons) == 0 {
					t.Fatalf("%s is kept, though it is broken or has no reason", b.Name)
				}
				s.checkDependencies(t, packages, p, b)
			}
		}
		s.request.History = published(s.request.History, packages)
		if diff := cmp.Diff(packages, s.run(t)); diff != "" {
			t.Fatalf("a second run differs:\n%s", diff)
		}
	})
}

func (s scenario) checkEdges(t *rapid.T, p model.Package, channel model.Channel) {
	source := s.source(p.Name, channel.Name).Entries
	for _, e := range channel.Entries {
		original := source[slices.IndexFunc(source, func(o model.Entry) bool { return o.Name == e.Name })]
		if len(s.request.Broken[p.Name]) == 0 && !cmp.Equal(e, original) {
			t.Fatalf("%+v became %+v with nothing broken", original, e)
		}
		for n := range versionCount {
			if from := p.Name + ".v" + version(n); hasEdge(e, from) != hasEdge(original, from) {
				t.Fatalf("%+v became %+v, which changes the edge from %s", original, e, from)
			}
		}
	}
}

func (s scenario) checkPaths(t *rapid.T, p model.Package, channel model.Channel) {
	source := s.source(p.Name, channel.Name)
	for _, r := range s.request.History[p.Name] {
		if r.Channels[0] != channel.Name {
			continue
		}
		steps, arrives := upgrade(channel, r.Name)
		if arrives == reported(p, model.Stranded, r.Name, channel.Name) {
			t.Fatalf("%s in %s: arrives is %v, and the findings are %+v", r.Name, channel.Name, arrives, p.Findings)
		}
		want, possible := upgrade(source, r.Name)
		if possible && source.Head == channel.Head && len(s.request.Broken[p.Name]) == 0 && !slices.Equal(steps, want) {
			t.Fatalf("%s upgrades by %v upstream, but by %v in the mirror", r.Name, want, steps)
		}
	}
}

func (s scenario) checkDependencies(t *rapid.T, packages []model.Package, p model.Package, b *model.Bundle) {
	for _, r := range s.catalog.Package(p.Name).Bundle(b.Name).Requires {
		met := false
		for _, other := range packages {
			for _, channel := range other.Channels {
				for _, e := range installable(channel) {
					met = met || r.MetBy(s.catalog.Package(other.Name).Bundle(e.Name))
				}
			}
		}
		if met == reported(p, model.Dependency, b.Name, r.String()) {
			t.Fatalf("%s requires %s: met is %v, and the findings are %+v", b.Name, r, met, p.Findings)
		}
	}
}

// Under heads, the kept chain ends at the first step of the published version that lies furthest back.
func TestRandomGraphsKeepNoMoreThanThePathsNeed(t *testing.T) {
	spool := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := randomScenario(t, spool, "a")
		s.request.Config.Packages, s.request.Broken = nil, nil
		p := s.run(t)[0]
		for _, channel := range p.Channels {
			source := s.source("a", channel.Name)
			ranked, depth := installable(source), 0
			for _, r := range s.request.History["a"] {
				steps, arrives := upgrade(source, r.Name)
				if r.Channels[0] != channel.Name {
					continue
				}
				if !arrives {
					return // what is kept for OLM v1 alone has its own test
				}
				if len(steps) > 0 {
					depth = max(depth, slices.IndexFunc(ranked, func(e model.Entry) bool { return e.Name == steps[0] }))
				}
			}
			if len(channel.Entries) != depth+1 {
				t.Fatalf("kept %+v, where %+v would do", channel.Entries, ranked[:depth+1])
			}
		}
	})
}

func TestRandomRangesKeepOrReportEveryMatch(t *testing.T) {
	spool := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := randomScenario(t, spool, "a")
		text := ">=" + anyVersion(t)
		s.request.Config.Packages, s.request.Config.Versions, s.request.Broken = nil, text, nil
		p := s.run(t)[0]
		for _, channel := range p.Channels {
			for _, e := range s.source("a", channel.Name).Entries {
				kept := slices.ContainsFunc(channel.Entries, func(k model.Entry) bool { return k.Name == e.Name })
				within := semver.MustParseRange(text)(semver.MustParse(versionOf(e.Name)))
				told := reported(p, model.Stranded, "", channel.Name) || reported(p, model.Stranded, e.Name, channel.Name)
				if within && !kept && !told || !within && kept && !reported(p, model.KeptForGraph, e.Name, channel.Name) {
					t.Fatalf("%s: within is %v and kept is %v, with no finding in %+v", e.Name, within, kept, p.Findings)
				}
			}
		}
	})
}
