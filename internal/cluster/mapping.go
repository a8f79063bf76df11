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

// target is an image in the mirror, or in a cache.
type target struct {
	cache             ref.Prefix
	path, tag, digest string
}

// Mapping maps each name that a pod may use, with a tag or a digest but not both, to its target.
type Mapping map[ref.Image]target

// NewMapping also covers the tags of earlier publications.
func NewMapping(pub *model.Publication, c *config.Config) Mapping {
	layout, references := c.Layout(), referencesOf(pub)
	m := Mapping{}
	// A tag resolves as it does in the mirror, whichever digests bundles have pinned for it.
	// In a cache it resolves as the last bundle's look-up did. Upstream's name is the key there, since hosts may share a path.
	tags, cachedTags := map[string]string{}, map[ref.Image]string{}
	for _, r := range references {
		key, upstream := r.Path+":"+r.Tag, r.Upstream.Tagged(r.Tag)
		switch {
		case r.Tag == "":
		case r.IsCached() && r.Source.Digest == "":
			cachedTags[upstream] = r.Digest
			m[r.Repository(layout.PullAs).Tagged(r.Tag)] = target{r.Cache, r.Path, r.Tag, r.Digest}
		case !r.IsCached() && (!r.TagTaken || tags[key] == ""):
			tags[key] = r.Digest
		}
	}
	maps.Copy(tags, pub.Tags)

	catalogPath, _ := c.CatalogName()
	for key, digest := range tags {
		path, tag, _ := strings.Cut(key, ":")
		if path == catalogPath {
			continue // a pinned catalog pod would never see an update
		}
		to := target{path: path, tag: tag, digest: digest}
		m[layout.PullAs.Join(path).Tagged(tag)] = to
		// An image that has left the catalog may still be running, and its path usually is its upstream name.
		if upstream, err := ref.Parse(path); err == nil && upstream.Name() == path {
			m[upstream.Tagged(tag)] = to
			m[upstream.At(digest)] = maxTarget(m[upstream.At(digest)], to)
		}
	}
	for _, r := range references {
		tagged := tags[r.Path+":"+r.Tag]
		if r.IsCached() {
			tagged = cachedTags[r.Upstream.Tagged(r.Tag)]
		}
		for _, name := range []ref.Image{r.Upstream, r.Source} {
			if name.Host == "" {
				continue
			}
			if tag := name.ImpliedTag(); tag != "" {
				m[name.Tagged(tag)] = target{r.Cache, r.Path, r.Tag, cmp.Or(tagged, r.Digest)}
			}
			if digest := cmp.Or(name.Digest, r.Upstream.Digest); digest != "" {
				m[name.At(digest)] = maxTarget(m[name.At(digest)], target{r.Cache, r.Path, r.Tag, r.Digest})
			}
		}
	}
	return m
}

// Find returns an image's name in the mirror, or in its cache.
func (m Mapping) Find(name ref.Image, mirror ref.Prefix) (ref.Image, bool) {
	to, ok := m[name.Exact()]
	return model.Reference{Cache: to.cache, Path: to.path, Tag: to.tag, Digest: to.digest}.Pinned(mirror), ok
}

// maxTarget picks between two tags of one digest, whatever order they come in. A cache wins over an earlier publication's copy.
func maxTarget(a, b target) target {
	if cmp.Or(strings.Compare(a.cache.String(), b.cache.String()), strings.Compare(a.tag, b.tag), strings.Compare(a.path, b.path), strings.Compare(a.digest, b.digest)) > 0 {
		return a
	}
	return b
}

// tables encodes the mapping as CEL literals of about limit bytes each:
//
//	{'name': {':tag' or '@digest': 'path:tag@digest'}}
//
// A value leaves out each part that its key implies, which halves the size. One in a cache starts with 'cache/|'.
func (m Mapping) tables(mirror ref.Prefix, limit int) ([]string, error) {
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
		value, err := m[key].encode(key, mirror)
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

// encode returns the parts of t that key does not imply.
func (t target) encode(key ref.Image, mirror ref.Prefix) (string, error) {
	if t.digest == "" || strings.ContainsFunc(key.String()+t.cache.String()+t.path+t.tag+t.digest, invalidInReference) {
		return "", fmt.Errorf("the lock file's entry for %q is corrupt; run again with --reset-lock", key)
	}
	value := ""
	if t.cache != (ref.Prefix{}) {
		value = t.cache.String() + "/|" + t.path
	} else if t.path != strings.TrimPrefix(key.Name(), mirror.String()+"/") {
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

// invalidInReference says whether no reference can contain r. Without such characters, text cannot escape a CEL string.
func invalidInReference(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-/:@[]", r)
}
