// Package receipt says what a mirror holds and has published, without any of its names. An export leaves that out.
// A receipt is not signed, and so must never decide what is trusted.
package receipt

import (
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Version is the format that this build writes.
const Version = 1

// File is a receipt's name in an export.
const File = "receipt.json"

const kind = "recatalog receipt"

// Receipt is the JSON. Its keys never change.
type Receipt struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	Name    string `json:"name,omitempty"` // of one of several catalogs, which both sides know

	// Exports has the last import of each mirror that it stands for. It is empty if one has had none.
	Exports []Export `json:"exports"`
	Source  string   `json:"source,omitempty"` // of those

	Packages []Package `json:"packages"`
	Blobs    []string  `json:"blobs"` // layers and files, sorted
}

// Export identifies an export.
type Export struct {
	ID     string    `json:"id"`
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	// Imported means that the mirror itself says so. An export's own receipt only expects it.
	Imported bool `json:"imported"`
}

// Package is one package that is published, or once was.
type Package struct {
	Name           string    `json:"name"`
	DefaultChannel string    `json:"defaultChannel,omitempty"`
	Entries        string    `json:"entries,omitempty"` // the digest of its upstream entries, if the mirror has them
	Channels       []Channel `json:"channels,omitempty"`
	Bundles        []Bundle  `json:"bundles,omitempty"`
	History        []Release `json:"history,omitempty"`
}

// Channel is an upgrade graph.
type Channel struct {
	Name    string  `json:"name"`
	Head    string  `json:"head"`
	Entries []Entry `json:"entries"`
}

// Entry is a bundle's edges.
type Entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// Release is a bundle that a cluster may be running.
type Release struct {
	Name     string   `json:"name"`
	Version  string   `json:"version"`
	Channels []string `json:"channels"`
}

// Bundle is a published bundle. It has no hashes if the mirror has lost something that it needs.
type Bundle struct {
	Name       string       `json:"name"`
	Version    string       `json:"version"`
	Entry      string       `json:"entry,omitempty"`
	Settings   string       `json:"settings,omitempty"`
	Unmirrored []Unmirrored `json:"unmirrored,omitempty"`
}

// Unmirrored is an upstream name that a bundle holds and upstream did not have. Each export asks again.
type Unmirrored struct {
	Image   ref.Image `json:"image,omitzero"`
	URL     string    `json:"url,omitempty"`
	Listing string    `json:"listing,omitempty"`
}

// Empty is the receipt of a mirror that holds nothing.
func Empty() *Receipt {
	return &Receipt{Kind: kind, Version: Version, Exports: []Export{}, Packages: []Package{}, Blobs: []string{}}
}

// List is a file's receipts, one for each catalog.
type List []*Receipt

// WriteJSON writes one receipt as it is, and several under the key catalogs.
func (l List) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	if len(l) == 1 {
		return encoder.Encode(l[0])
	}
	return encoder.Encode(struct {
		Catalogs List `json:"catalogs"`
	}{l})
}

// Package is the one of that name, or else the zero value.
func (r *Receipt) Package(name string) Package {
	if n := slices.IndexFunc(r.Packages, func(pkg Package) bool { return pkg.Name == name }); n >= 0 {
		return r.Packages[n]
	}
	return Package{}
}

// Follows lists the exports of which a mirror must have imported one, to take an export made from this receipt.
func (r *Receipt) Follows() []model.Export {
	return model.Convert(r.Exports, func(e Export) model.Export { return model.Export{ID: e.ID, Number: e.Number, Time: e.Time} })
}

// MayAwait says whether a mirror may still have to import an export, to become as the receipt says.
func (r *Receipt) MayAwait(export model.Export) bool {
	return slices.ContainsFunc(r.Exports, func(e Export) bool { return !e.Imported && !e.Time.Before(export.Time) })
}

// NextSerial numbers the export that follows.
func (r *Receipt) NextSerial(now time.Time) model.Serial {
	next := model.Serial{Number: 1, Time: now}
	for _, e := range r.Exports {
		next.Number = max(next.Number, e.Number+1)
	}
	return next
}

// After is the receipt that the mirror will have once it has imported an export.
// The outside cannot tell which blobs a dropped bundle alone needed, so they all stay.
func (r *Receipt) After(export model.Export, pub *model.Publication, entries map[string]string, blobs []string) *Receipt {
	next := Empty()
	next.Exports, next.Source = []Export{{export.ID, export.Number, export.Time, false}}, pub.Source.Catalog
	next.Blobs = sortedSet(slices.Concat(r.Blobs, blobs))
	for _, pkg := range pub.Packages {
		listed := encodePackage(pkg, entries[pkg.Name], func(*model.Bundle) bool { return true })
		if pkg.Held {
			listed = r.Package(pkg.Name)
		}
		if len(listed.History) > 0 {
			next.Packages = append(next.Packages, listed)
		}
	}
	return next
}

func sortedSet(items []string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(items)))...)
}

func encodePackage(p model.Package, entries string, isComplete func(*model.Bundle) bool) Package {
	return Package{
		Name: p.Name, DefaultChannel: p.DefaultChannel, Entries: entries,
		Channels: model.Convert(p.Channels, func(c model.Channel) Channel {
			return Channel{c.Name, c.Head, model.Convert(c.Entries, func(e model.Entry) Entry { return Entry(e) })}
		}),
		Bundles: model.Convert(p.Bundles, func(b *model.Bundle) Bundle {
			if !isComplete(b) {
				return Bundle{Name: b.Name, Version: b.Version}
			}
			listed := Bundle{Name: b.Name, Version: b.Version, Entry: b.EntryHash, Settings: b.ExportHash}
			if b.ExportHash != "" { // else no export leaves it out, and it may come of a config with names of this side
				listed.Unmirrored = model.Convert(b.Unmirrored, func(u model.Unmirrored) Unmirrored { return Unmirrored{u.Source, u.URL, u.Listing} })
			}
			return listed
		}),
		History: model.Convert(p.History, func(r model.Release) Release { return Release(r) }),
	}
}

// Publication is the receipt as resolve.Options takes it.
func (r *Receipt) Publication() *model.Publication {
	return &model.Publication{Packages: model.Convert(r.Packages, Package.decode)}
}

func (p Package) decode() model.Package {
	return model.Package{
		Name: p.Name, DefaultChannel: p.DefaultChannel,
		Channels: model.Convert(p.Channels, func(c Channel) model.Channel {
			return model.Channel{Name: c.Name, Head: c.Head, Entries: model.Convert(c.Entries, func(e Entry) model.Entry { return model.Entry(e) })}
		}),
		Bundles: model.Convert(p.Bundles, func(b Bundle) *model.Bundle {
			return &model.Bundle{Name: b.Name, Version: b.Version, EntryHash: b.Entry, ExportHash: b.Settings, LeftOut: true,
				Unmirrored: model.Convert(b.Unmirrored, func(u Unmirrored) model.Unmirrored {
					return model.Unmirrored{Source: u.Image, URL: u.URL, Listing: u.Listing}
				})}
		}),
		History: model.Convert(p.History, func(r Release) model.Release { return model.Release(r) }),
	}
}
