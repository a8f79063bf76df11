package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"

	"github.com/recatalog/recatalog/internal/model"
)

// Package is one package's upgrade graphs. It must not be changed.
type Package struct {
	Name           string
	DefaultChannel string
	Channels       []model.Channel // sorted by name, their entries oldest first; Head is empty if there is not exactly one
	Bundles        []*Bundle       // oldest first

	byName  map[string]*Bundle
	records []record
	check   func() error
}

// Bundle is what selection needs to know of an olm.bundle blob.
type Bundle struct {
	Package  string
	Name     string
	Version  string
	Semver   semver.Version
	Image    string
	Related  []string // the images of relatedImages, as written
	Requires []Requirement
	Sum      [sha256.Size]byte // of the full blob

	provides          []string // in the form of Requirement.feature
	release           declcfg.Release
	packageProperties []property.Property // its olm.package properties, of which there must be exactly one
	span              span
}

// Compare orders bundles from the oldest to the newest.
func (b *Bundle) Compare(other *Bundle) int {
	return cmp.Or(b.Semver.Compare(other.Semver), b.release.Compare(other.release),
		cmp.Compare(len(b.Version), len(other.Version)), cmp.Compare(b.Version, other.Version), // build 9 before build 10
		cmp.Compare(b.Name, other.Name))
}

// Bundle is the bundle of that name, or nil.
func (p *Package) Bundle(name string) *Bundle { return p.byName[name] }

// Check says why nothing can be selected from the package, if that is so. It
// ignores what a rebuild fixes: the default channel, deprecations,
// relatedImages, and bundles that are in no channel.
func (p *Package) Check() error { return p.check() }

// record is what stays in memory of one blob.
type record struct {
	schema, pkg, name string
	span              span
	err               error // it invalidates only its own package

	defaultChannel string
	entries        []model.Entry
	bundle         *Bundle
}

func newRecord(stripped []byte) (record, error) {
	var head struct{ Schema, Package, Name string }
	err := json.Unmarshal(stripped, &head)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return record{}, fmt.Errorf("%w: %w", errSyntax, err)
	}
	if head.Schema == "" {
		return record{}, fmt.Errorf("%w: it has no schema field", errSyntax)
	}
	r := record{schema: head.Schema, pkg: head.Package, name: head.Name}
	switch r.schema {
	case declcfg.SchemaPackage:
		var pkg declcfg.Package
		r.err = json.Unmarshal(stripped, &pkg)
		r.pkg = r.name
		r.defaultChannel = pkg.DefaultChannel
	case declcfg.SchemaChannel:
		var channel struct {
			Name    string
			Entries []model.Entry
		}
		r.err = json.Unmarshal(stripped, &channel)
		r.entries = channel.Entries
		if len(r.entries) > maxEntries {
			r.entries = nil
			r.err = fmt.Errorf("%w of %d entries", ErrLimit, maxEntries)
		}
	case declcfg.SchemaBundle:
		r.bundle, r.err = newBundle(stripped)
	}
	if r.hasOLMSchema() && r.pkg == "" {
		return record{}, fmt.Errorf("%w: %s %q names no package", errSyntax, r.schema, r.name)
	}
	return r, nil
}

func newBundle(stripped []byte) (*Bundle, error) {
	var blob declcfg.Bundle
	err := json.Unmarshal(stripped, &blob)
	b := &Bundle{Package: blob.Package, Name: blob.Name, Image: blob.Image}
	for _, related := range blob.RelatedImages {
		b.Related = append(b.Related, related.Image)
	}
	for _, p := range blob.Properties {
		if p.Type != property.TypePackage {
			b.readDependency(p)
			continue
		}
		// Check reports an invalid version, with opm's message.
		var declared property.Package
		_ = json.Unmarshal(p.Value, &declared)
		b.Version = declared.Version
		b.Semver, _ = semver.Parse(declared.Version)
		b.release, _ = declcfg.NewRelease(declared.Release)
		b.packageProperties = append(b.packageProperties, p)
	}
	return b, err
}

func newPackage(name string, records []record) *Package {
	p := &Package{Name: name, records: records, byName: map[string]*Bundle{}}
	p.check = sync.OnceValue(p.validate)
	for _, r := range records {
		switch r.schema {
		case declcfg.SchemaPackage:
			p.DefaultChannel = r.defaultChannel
		case declcfg.SchemaChannel:
			p.Channels = append(p.Channels, model.Channel{Name: r.name, Head: head(r.entries), Entries: r.entries})
		case declcfg.SchemaBundle:
			r.bundle.span = r.span
			p.Bundles = append(p.Bundles, r.bundle)
			p.byName[r.name] = r.bundle
		}
	}
	slices.SortFunc(p.Bundles, (*Bundle).Compare)
	slices.SortFunc(p.Channels, func(a, b model.Channel) int { return cmp.Compare(a.Name, b.Name) })
	for _, channel := range p.Channels {
		p.sortEntries(channel.Entries)
	}
	return p
}

func (p *Package) sortEntries(entries []model.Entry) {
	bundle := func(e model.Entry) *Bundle { return cmp.Or(p.byName[e.Name], &Bundle{Name: e.Name}) }
	slices.SortFunc(entries, func(a, b model.Entry) int { return bundle(a).Compare(bundle(b)) })
}

// head is the one entry that no other replaces or skips.
func head(entries []model.Entry) string {
	superseded := map[string]bool{}
	for _, e := range entries {
		superseded[e.Replaces] = true
		for _, skip := range e.Skips {
			superseded[skip] = true
		}
	}
	heads := slices.DeleteFunc(slices.Clone(entries), func(e model.Entry) bool { return superseded[e.Name] })
	if len(heads) != 1 {
		return ""
	}
	return heads[0].Name
}

func (p *Package) validate() error {
	if len(p.Channels) == 0 {
		return errors.New("it has no channel")
	}
	var graph declcfg.DeclarativeConfig
	for _, r := range p.records {
		if r.err != nil {
			return fmt.Errorf("%s %q: %w", r.schema, r.name, r.err)
		}
		if r.schema == declcfg.SchemaPackage {
			graph.Packages = append(graph.Packages, declcfg.Package{Name: p.Name, DefaultChannel: p.Channels[0].Name})
		}
	}
	listed := map[string]bool{}
	for _, channel := range p.Channels {
		converted := declcfg.Channel{Package: p.Name, Name: channel.Name}
		for _, e := range channel.Entries {
			if p.byName[e.Name] == nil {
				return fmt.Errorf("channel %q lists %q, which has no olm.bundle blob", channel.Name, e.Name)
			}
			listed[e.Name] = true
			converted.Entries = append(converted.Entries, declcfg.ChannelEntry(e))
		}
		graph.Channels = append(graph.Channels, converted)
	}
	for _, b := range p.Bundles {
		if listed[b.Name] {
			// An invalid image breaks its own bundle when it is fetched, and not the package.
			graph.Bundles = append(graph.Bundles, declcfg.Bundle{Package: p.Name, Name: b.Name, Image: "unchecked", Properties: b.packageProperties})
		}
	}
	return validate(graph)
}
