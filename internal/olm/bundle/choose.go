package bundle

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/oci"
)

var bundleLimits = oci.Limits{Bytes: MaxBytes, Entries: MaxEntries}

// fileSet holds files by path.
type fileSet map[string]*file

func (s fileSet) size() (bytes int64) {
	for _, f := range s {
		bytes += f.size
	}
	return bytes
}

// choose returns the files that OLM or opm reads, and as much of the rest as fits beside them.
func (im *image) choose(ctx context.Context) (fileSet, error) {
	all := fileSet{}
	im.root.walk(".", func(name string) {
		if ctx.Err() != nil {
			return
		}
		if n := im.resolve(name); n != nil && n.file != nil {
			all[name] = n.file
		}
	})
	dirs, err := im.dirs(ctx, all)
	if err != nil {
		return nil, err
	}
	chosen, err := im.readByOLM(ctx, dirs)
	if err != nil {
		return nil, err
	}
	switch {
	case chosen.size() > MaxBytes:
		return nil, bundleLimits.Explain("the bundle", oci.ErrTooLarge)
	case len(chosen) > MaxEntries:
		return nil, bundleLimits.Explain("the bundle", oci.ErrTooMany)
	}
	chosen.addWhatFits(all)
	return chosen, nil
}

func (im *image) dirs(ctx context.Context, all fileSet) (Dirs, error) {
	names := slices.Collect(maps.Keys(all))
	if im.resolve(usualAnnotations) != nil { // its directory may be a link
		names = []string{usualAnnotations}
	}
	name := annotationsPath(names)
	n := im.resolve(name)
	if n == nil || n.file == nil || n.file.size > maxAnnotations {
		return dirsFrom(name, nil), nil
	}
	if err := im.load(ctx, slices.Values([]*file{n.file})); err != nil {
		return Dirs{}, err
	}
	return dirsFrom(name, n.file.data), nil
}

func (im *image) readByOLM(ctx context.Context, dirs Dirs) (fileSet, error) {
	files := fileSet{}
	for _, dirName := range []string{dirs.Manifests, defaultManifests, dirs.Metadata} {
		dir := im.resolve(dirName)
		if dir == nil {
			continue
		}
		for _, base := range slices.Sorted(maps.Keys(dir.children)) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			name := path.Join(dirName, base)
			switch n := im.resolve(name); {
			case n != nil && n.file != nil:
				files[name] = n.file
			case dir.children[base].isLink && dirName == dirs.Manifests:
				return nil, oci.Invalid(oci.ReportUpstream, "the link %.200q points to no file in the bundle, or escapes from it", name)
			}
		}
	}
	return files, ctx.Err()
}

// addWhatFits adds other files, such as scorecard tests and licenses, by whole top-level directories and
// the smallest first. What is left out is then a base image's, which a bundle has no use for.
func (s fileSet) addWhatFits(all fileSet) {
	groups, sizes := map[string]fileSet{}, map[string]int64{}
	for name, f := range all {
		if s[name] != nil {
			continue
		}
		top, _, _ := strings.Cut(name, "/")
		if groups[top] == nil {
			groups[top] = fileSet{}
		}
		groups[top][name] = f
		sizes[top] += f.size
	}
	size := s.size()
	bySize := func(a, b string) int { return cmp.Or(cmp.Compare(sizes[a], sizes[b]), strings.Compare(a, b)) }
	for _, top := range slices.SortedFunc(maps.Keys(groups), bySize) {
		if size+sizes[top] <= MaxBytes && len(s)+len(groups[top]) <= MaxEntries {
			size += sizes[top]
			maps.Copy(s, groups[top])
		}
	}
}
