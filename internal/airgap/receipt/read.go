package receipt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/splitdir"
)

const maxSize = 256 << 20

// Read reads a receipt's file, or the one in an export's directory.
func Read(path string) (List, error) {
	const next = "name an export's " + File + ", or what recatalog receipt --output json printed"
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, File)
	}
	file, err := open(path)
	if err != nil {
		return nil, fault.Usagef("%w; %s", err, next)
	}
	defer file.Close()
	// PowerShell's > writes UTF-16.
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return nil, fault.Usagef("%w; %s", err, next)
	}
	if len(data) > maxSize {
		return nil, fault.Usagef("%s is over the limit of %d MiB for a receipt; %s", path, maxSize>>20, next)
	}
	var stored struct {
		Receipt
		Catalogs List `json:"catalogs"`
	}
	err = json.Unmarshal(data, &stored)
	all := stored.Catalogs
	if len(all) == 0 || stored.Version > Version {
		all = List{&stored.Receipt}
	}
	for _, r := range all {
		switch r = cmp.Or(r, &Receipt{}); {
		case r.Kind == kind && r.Version > Version:
			return nil, fault.Usagef("%s has format %d, and this recatalog reads up to %d; upgrade recatalog on this side", path, r.Version, Version)
		case err != nil || r.Kind != kind || r.Version < 1:
			return nil, fault.Usagef("%s is not a receipt: %w; %s", path, cmp.Or(err, fmt.Errorf("its kind is not %q", kind)), next)
		}
	}
	return all, nil
}

// For picks a catalog's receipt by its name, or else by its source where either side has no name. It is nil if the file is about another catalog.
func (l List) For(name, source string) *Receipt {
	var bySource List
	for _, r := range l {
		if r.Name == name {
			return r
		}
		if r.Source == source && (name == "" || r.Name == "") {
			bySource = append(bySource, r)
		}
	}
	switch {
	case len(bySource) == 1:
		return bySource[0]
	case len(l) > 1: // it speaks for the whole mirror
		return Empty()
	}
	return nil
}

// open also takes a receipt that --split has put into parts.
func open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err == nil {
		return file, nil
	}
	if parts, partsErr := (splitdir.Dir{Path: filepath.Dir(path)}).Open(filepath.Base(path)); partsErr == nil {
		return parts, nil
	}
	return nil, err
}

// Merge makes one receipt for several mirrors: it lists what all of them hold, and what any of them has published.
func Merge(receipts []*Receipt) *Receipt {
	if len(receipts) == 0 {
		return Empty()
	}
	merged := receipts[0]
	for _, next := range receipts[1:] {
		merged = merge(merged, next)
	}
	return merged
}

func merge(a, b *Receipt) *Receipt {
	both := Empty()
	if len(a.Exports) > 0 && len(b.Exports) > 0 {
		both.Exports, both.Source = slices.Concat(a.Exports, b.Exports), a.Source
	}
	inB := sortedSet(b.Blobs)
	both.Blobs = slices.DeleteFunc(sortedSet(a.Blobs), func(digest string) bool {
		_, found := slices.BinarySearch(inB, digest)
		return !found
	})
	names := map[string]bool{}
	for _, pkg := range slices.Concat(a.Packages, b.Packages) {
		names[pkg.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		both.Packages = append(both.Packages, mergePackages(a.Package(name), b.Package(name)))
	}
	return both
}

func mergePackages(a, b Package) Package {
	if len(a.Bundles) == 0 && b.Name != "" {
		a, b = b, a
	}
	if a.Entries != b.Entries {
		a.Entries = ""
	}
	a.Bundles = slices.Clone(a.Bundles)
	for n, mine := range a.Bundles {
		at := slices.IndexFunc(b.Bundles, func(other Bundle) bool {
			return other.Name == mine.Name && other.Entry == mine.Entry && other.Settings == mine.Settings
		})
		if at < 0 {
			a.Bundles[n] = Bundle{Name: mine.Name, Version: mine.Version}
		} else if !slices.Equal(mine.Unmirrored, b.Bundles[at].Unmirrored) {
			a.Bundles[n].Unmirrored = slices.Concat(mine.Unmirrored, b.Bundles[at].Unmirrored)
		}
	}
	releases := map[string]Release{}
	for _, r := range slices.Concat(a.History, b.History) {
		r.Channels = sortedSet(slices.Concat(r.Channels, releases[r.Name].Channels))
		releases[r.Name] = r
	}
	a.History = slices.SortedFunc(maps.Values(releases), func(x, y Release) int { return cmp.Compare(x.Name, y.Name) })
	return a
}
