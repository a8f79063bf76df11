package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// target is an image in the mirror.
type target struct{ path, tag, digest string }

// mapping takes each name that a pod may use, with a tag or a digest but not both, to its target.
type mapping map[ref.Image]target

func mappingOf(l *model.Publication, c *config.Config) mapping {
	layout := c.Layout()
	m := mapping{}
	references := slices.Clone(l.Extra)
	for _, pkg := range l.Packages {
		for _, bundle := range pkg.Bundles {
			references = append(references, bundle.References...)
		}
	}
	// A tag means what it means in the mirror, whichever digests bundles have locked for it.
	tags := map[string]string{}
	for _, r := range references {
		if key := r.Path + ":" + r.Tag; r.Tag != "" && (!r.TagTaken || tags[key] == "") {
			tags[key] = r.Digest
		}
	}
	maps.Copy(tags, l.Tags)

	catalogPath, _ := c.CatalogName()
	for key, digest := range tags {
		path, tag, _ := strings.Cut(key, ":")
		if path == catalogPath {
			continue // a pinned catalog pod would never see an update
		}
		to := target{path, tag, digest}
		m[layout.PullAs.Join(path).Tagged(tag)] = to
		// What has left the catalog may still be running, and its path usually spells its old name.
		if upstream, err := ref.Parse(path); err == nil && upstream.Name() == path {
			m[upstream.Tagged(tag)] = to
			m[upstream.At(digest)] = later(m[upstream.At(digest)], to)
		}
	}
	for _, r := range references {
		for _, name := range []ref.Image{r.Upstream, r.Source} {
			if name.Host == "" {
				continue
			}
			if tag := name.ImpliedTag(); tag != "" {
				m[name.Tagged(tag)] = target{r.Path, r.Tag, cmp.Or(tags[r.Path+":"+r.Tag], r.Digest)}
			}
			if digest := cmp.Or(name.Digest, r.Upstream.Digest); digest != "" {
				m[name.At(digest)] = later(m[name.At(digest)], target{r.Path, r.Tag, r.Digest})
			}
		}
	}
	return m
}

// later picks between two tags of one digest, whatever order they come in.
func later(a, b target) target {
	if cmp.Or(strings.Compare(a.tag, b.tag), strings.Compare(a.path, b.path), strings.Compare(a.digest, b.digest)) > 0 {
		return a
	}
	return b
}

// tables spells the mapping as CEL literals of about limit bytes each:
//
//	{'name': {':tag' or '@digest': 'path:tag@digest'}}
//
// A value leaves out each part that its key implies, which halves the size.
func (m mapping) tables(mirror ref.Prefix, limit int) ([]string, error) {
	keys := slices.SortedFunc(maps.Keys(m), func(a, b ref.Image) int {
		return cmp.Or(strings.Compare(a.Host, b.Host), strings.Compare(a.Path, b.Path), strings.Compare(a.Digest, b.Digest), strings.Compare(a.Tag, b.Tag))
	})
	var tables []string
	var table strings.Builder
	open := "" // the name whose entries are being written
	closeTable := func() {
		tables = append(tables, table.String()+"}}")
		table.Reset()
	}
	for _, key := range keys {
		value, err := m[key].spell(key, mirror)
		if err != nil {
			return nil, err
		}
		switch name := key.Name(); {
		case table.Len() == 0:
			table.WriteString("{'" + name + "':{")
		case name != open:
			table.WriteString("},\n'" + name + "':{")
		default:
			table.WriteString(",\n")
		}
		open = key.Name()
		table.WriteString("'" + strings.TrimPrefix(key.String(), open) + "':'" + value + "'")
		if table.Len() >= limit {
			closeTable()
		}
	}
	if table.Len() > 0 {
		closeTable()
	}
	return tables, nil
}

// spell returns the parts of t that key does not imply.
func (t target) spell(key ref.Image, mirror ref.Prefix) (string, error) {
	if t.digest == "" || strings.ContainsFunc(key.String()+t.path+t.tag+t.digest, foreign) {
		return "", fmt.Errorf("the lock's entry for %q is damaged: run again with --reset-lock", key)
	}
	value := ""
	if t.path != strings.TrimPrefix(key.Name(), mirror.String()+"/") {
		value = t.path
	}
	if t.tag != "" && t.tag != key.Tag {
		value += ":" + t.tag
	}
	if t.digest != key.Digest {
		value += "@" + t.digest
	}
	return value, nil
}

// foreign says whether no reference holds r. Without such characters, text cannot leave a CEL string.
func foreign(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-/:@[]", r)
}
