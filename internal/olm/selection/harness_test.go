package selection_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// upstream builds a catalog. A bundle is named "package.vVERSION".
type upstream struct{ declcfg.DeclarativeConfig }

// channel adds a channel, and its package and bundles if they are new. The
// first channel is the default. An entry reads "1.2.0 replaces=1.1.0 skips=1.1.1 range=>=1.0.0,<1.2.0".
func (u *upstream) channel(pkg, name string, entries ...string) *upstream {
	if !slices.ContainsFunc(u.Packages, func(p declcfg.Package) bool { return p.Name == pkg }) {
		u.Packages = append(u.Packages, declcfg.Package{Schema: declcfg.SchemaPackage, Name: pkg, DefaultChannel: name})
	}
	channel := declcfg.Channel{Schema: declcfg.SchemaChannel, Package: pkg, Name: name}
	for _, text := range entries {
		fields := strings.Fields(text)
		entry := declcfg.ChannelEntry{Name: pkg + ".v" + fields[0]}
		for _, field := range fields[1:] {
			switch edge, value, _ := strings.Cut(field, "="); edge {
			case "replaces":
				entry.Replaces = pkg + ".v" + value
			case "skips":
				entry.Skips = append(entry.Skips, pkg+".v"+value)
			case "range":
				entry.SkipRange = strings.ReplaceAll(value, ",", " ")
			}
		}
		channel.Entries = append(channel.Entries, entry)
		if !slices.ContainsFunc(u.Bundles, func(b declcfg.Bundle) bool { return b.Name == entry.Name }) {
			u.Bundles = append(u.Bundles, declcfg.Bundle{
				Schema: declcfg.SchemaBundle, Package: pkg, Name: entry.Name, Image: "registry.example.com/" + pkg + ":" + strings.ReplaceAll(fields[0], "+", "_"),
				Properties: []property.Property{property.MustBuildPackage(pkg, fields[0])},
			})
		}
	}
	u.Channels = append(u.Channels, channel)
	return u
}

// line is a channel's entries, each replacing the one before.
func line(versions ...string) []string {
	entries := slices.Clone(versions)
	for n := 1; n < len(versions); n++ {
		entries[n] += " replaces=" + versions[n-1]
	}
	return entries
}

func (u *upstream) property(bundle, kind, value string) *upstream {
	b := &u.Bundles[slices.IndexFunc(u.Bundles, func(b declcfg.Bundle) bool { return b.Name == bundle })]
	b.Properties = append(b.Properties, property.Property{Type: kind, Value: json.RawMessage(value)})
	return u
}

func (u *upstream) load(t failer, spool string) *catalog.Catalog {
	t.Helper()
	var text bytes.Buffer
	if err := declcfg.WriteJSON(u.DeclarativeConfig, &text); err != nil {
		t.Fatalf("%v", err)
	}
	c, err := catalog.Load(context.Background(), fstest.MapFS{"catalog.json": {Data: text.Bytes()}}, spool)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

// mustBeValid has operator-registry validate what would be published, and returns that.
func mustBeValid(t failer, c *catalog.Catalog, packages []model.Package) []byte {
	t.Helper()
	var text bytes.Buffer
	for _, p := range packages {
		if err := c.Write(&text, &p); err != nil {
			t.Fatalf("%v", err)
		}
	}
	written, err := declcfg.LoadReader(bytes.NewReader(text.Bytes()))
	if err == nil {
		_, err = declcfg.ConvertToModel(*written)
	}
	if err == nil {
		err = catalog.Edit(io.Discard, bytes.NewReader(text.Bytes()), func(*catalog.Entry) error { return nil })
	}
	if err != nil {
		t.Fatalf("the selection is invalid: %v", err)
	}
	return text.Bytes()
}

// published is the history after a run.
func published(before map[string][]model.Release, packages []model.Package) map[string][]model.Release {
	after := map[string][]model.Release{}
	for name, releases := range before {
		after[name] = slices.Clone(releases)
	}
	for _, p := range packages {
		for _, channel := range p.Channels {
			for _, e := range channel.Entries {
				after[p.Name] = append(after[p.Name], model.Release{Name: e.Name, Version: versionOf(e.Name), Channels: []string{channel.Name}})
			}
		}
	}
	return after
}

func versionOf(bundle string) string {
	_, version, _ := strings.Cut(bundle, ".v")
	return version
}

func hasEdge(e model.Entry, from string) bool {
	return e.Name != from && (e.Replaces == from || slices.Contains(e.Skips, from) ||
		e.SkipRange != "" && semver.MustParseRange(e.SkipRange)(semver.MustParse(versionOf(from))))
}

// installable models OLM v0's resolver apart from the code under test: it goes
// down from the head by replaces, and ignores whatever is skipped.
func installable(channel model.Channel) []model.Entry {
	var ranked []model.Entry
	for name := channel.Head; ; {
		at := slices.IndexFunc(channel.Entries, func(e model.Entry) bool { return e.Name == name })
		if at < 0 {
			return ranked
		}
		if !slices.ContainsFunc(channel.Entries, func(e model.Entry) bool { return slices.Contains(e.Skips, name) }) {
			ranked = append(ranked, channel.Entries[at])
		}
		name = channel.Entries[at].Replaces
	}
}

// upgrade is what OLM v0 installs, in turn, on a cluster that runs from.
func upgrade(channel model.Channel, from string) (steps []string, arrives bool) {
	ranked := installable(channel)
	for from != channel.Head {
		at := slices.IndexFunc(ranked, func(e model.Entry) bool { return hasEdge(e, from) })
		if at < 0 {
			return nil, false
		}
		from = ranked[at].Name
		steps = append(steps, from)
	}
	return steps, true
}
