package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/declcfg"

	"github.com/recatalog/recatalog/internal/model"
)

// Write writes the kept part of one package as JSON lines: the package, its
// channels by name, its bundles oldest first, its deprecations, and then other
// schemas. The same content gives the same bytes. With no bundle kept, it writes nothing.
func (c *Catalog) Write(w io.Writer, kept *model.Package) error {
	if len(kept.Bundles) == 0 {
		return nil
	}
	p := c.packages[kept.Name]
	if p == nil {
		return fmt.Errorf("write package %s: it is not in the catalog", kept.Name)
	}
	for _, part := range []func(io.Writer, *model.Package) error{p.writeHeader, p.writeChannels, p.writeBundles, p.writeDeprecations, p.writeOthers} {
		if err := part(w, kept); err != nil {
			return fmt.Errorf("write package %s: %w", kept.Name, err)
		}
	}
	return nil
}

// WriteOthers writes the blobs of no package, in the form that Write uses.
func (c *Catalog) WriteOthers(w io.Writer) error { return writeSorted(w, c.others) }

func (p *Package) read(schema, name string) (object, error) {
	for _, r := range p.records {
		if r.schema == schema && r.name == name {
			return r.span.read()
		}
	}
	return nil, fmt.Errorf("it has no %s %q", schema, name)
}

func (p *Package) writeHeader(w io.Writer, kept *model.Package) error {
	header, err := p.read(declcfg.SchemaPackage, p.Name)
	if err != nil {
		return err
	}
	header.set("defaultChannel", kept.DefaultChannel)
	return encode(w, header)
}

func (p *Package) writeChannels(w io.Writer, kept *model.Package) error {
	byName := func(a, b model.Channel) int { return cmp.Compare(a.Name, b.Name) }
	for _, channel := range slices.SortedFunc(slices.Values(kept.Channels), byName) {
		blob, err := p.read(declcfg.SchemaChannel, channel.Name)
		if err != nil {
			return err
		}
		upstream := map[string]object{}
		for _, entry := range blob.children("entries") {
			upstream[entry.text("name")] = entry
		}
		sorted := slices.Clone(channel.Entries)
		p.sortEntries(sorted)
		entries := make([]object, len(sorted))
		for n, e := range sorted {
			entries[n] = upstream[e.Name]
			if entries[n] == nil {
				return fmt.Errorf("channel %q has no entry %q", channel.Name, e.Name)
			}
			setEdge(entries[n], "replaces", e.Replaces)
			setEdge(entries[n], "skips", e.Skips)
			setEdge(entries[n], "skipRange", e.SkipRange)
		}
		blob.setChildren("entries", entries)
		if err := encode(w, blob); err != nil {
			return err
		}
	}
	return nil
}

func setEdge[T string | []string](entry object, name string, value T) {
	entry.set(name, value)
	if len(value) == 0 {
		delete(entry, entry.key(name))
	}
}

func (p *Package) writeBundles(w io.Writer, kept *model.Package) error {
	bundles := make([]*Bundle, len(kept.Bundles))
	for n, b := range kept.Bundles {
		bundles[n] = p.byName[b.Name]
		if bundles[n] == nil {
			return fmt.Errorf("it has no bundle %q", b.Name)
		}
	}
	slices.SortFunc(bundles, (*Bundle).Compare)
	for _, b := range bundles {
		blob, err := b.span.read()
		if err != nil {
			return fmt.Errorf("bundle %s: %w", b.Name, err)
		}
		if err := encode(w, blob); err != nil {
			return err
		}
	}
	return nil
}

// writeDeprecations writes one blob, with only the entries that opm accepts for what is kept.
func (p *Package) writeDeprecations(w io.Writer, kept *model.Package) error {
	open := map[declcfg.PackageScopedReference]bool{{Schema: declcfg.SchemaPackage}: true} // kept, and not deprecated yet
	for _, channel := range kept.Channels {
		open[declcfg.PackageScopedReference{Schema: declcfg.SchemaChannel, Name: channel.Name}] = true
	}
	for _, b := range kept.Bundles {
		open[declcfg.PackageScopedReference{Schema: declcfg.SchemaBundle, Name: b.Name}] = true
	}
	var merged object
	var entries []object
	for _, r := range p.records {
		if r.schema != declcfg.SchemaDeprecation {
			continue
		}
		blob, err := r.span.read()
		if err != nil {
			return err
		}
		for _, entry := range blob.children("entries") {
			reference := entry.child("reference")
			subject := declcfg.PackageScopedReference{Schema: reference.text("schema"), Name: reference.text("name")}
			if open[subject] && entry.text("message") != "" {
				delete(open, subject)
				merged, entries = blob, append(entries, entry)
			}
		}
	}
	if len(entries) == 0 {
		return nil
	}
	merged.setChildren("entries", entries)
	return encode(w, merged)
}

func (p *Package) writeOthers(w io.Writer, _ *model.Package) error {
	var others []span
	for _, r := range p.records {
		if !r.hasOLMSchema() {
			others = append(others, r.span)
		}
	}
	return writeSorted(w, others)
}

// writeSorted orders blobs by their text, since those of unknown schemas need have no name.
func writeSorted(w io.Writer, spans []span) error {
	lines := make([][]byte, len(spans))
	for n, s := range spans {
		blob, err := s.read()
		if err != nil {
			return err
		}
		var line bytes.Buffer
		if err := encode(&line, blob); err != nil {
			return err
		}
		lines[n] = line.Bytes()
	}
	slices.SortFunc(lines, bytes.Compare)
	for _, line := range lines {
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}
