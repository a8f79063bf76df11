package mirror

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// TagList is a repository's tags at one moment. It is nil where the registry will not list them.
type TagList map[string]bool

// Lacks says whether the tag was certainly not there.
func (t TagList) Lacks(tag string) bool { return t != nil && !t[tag] }

// Tags lists a repository's tags now. One request answers for all its images and signatures.
func (m *Mirror) Tags(ctx context.Context, path string) (TagList, error) {
	tags, err := m.target.Tags(ctx, m.Repo(path))
	switch {
	case errors.Is(err, store.ErrNoRepository):
		return TagList{}, nil
	case ctx.Err() != nil || errors.Is(err, store.ErrUnavailable):
		return nil, errors.Join(err, ctx.Err())
	case err != nil:
		return nil, nil //nolint:nilerr // each tag is then requested by itself, which shows any real error
	}
	list := TagList{}
	for _, tag := range tags {
		list[tag] = true
	}
	return list, nil
}

// CachedTags is the repository's tags when this run first listed them.
func (m *Mirror) CachedTags(ctx context.Context, path string) (TagList, error) {
	return m.tagLists.Do(ctx, path, func() (TagList, error) { return m.Tags(ctx, path) })
}

// HasTag says whether a tag was there when this run listed its repository, or is now if there is no list.
func (m *Mirror) HasTag(ctx context.Context, path, tag string) (bool, error) {
	tags, err := m.CachedTags(ctx, path)
	if err != nil || tags != nil {
		return tags[tag], err
	}
	digest, err := m.Resolve(ctx, path, tag)
	if errors.Is(err, store.ErrPolicy) {
		return true, nil
	}
	return digest != "", err
}

// Paths lists the repositories in the mirror, or returns errors.ErrUnsupported.
func (m *Mirror) Paths(ctx context.Context) (paths []string, err error) {
	searcher, ok := m.target.(store.Searcher)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	all, err := searcher.Repositories(ctx, m.Layout.Repository.Host)
	for _, path := range all {
		if below, ok := strings.CutPrefix(m.Layout.Repository.Host+"/"+path, m.Layout.Repository.String()+"/"); ok {
			paths = append(paths, below)
		}
	}
	return paths, err
}

// MissingRepositories returns the full names of those paths that the mirror has no repository for.
func (m *Mirror) MissingRepositories(ctx context.Context, paths []string) ([]string, error) {
	var mu sync.Mutex
	var failures fault.Collector
	missing := []string{}
	parallel.Each(ctx, 16, paths, func(path string) {
		_, err := m.target.Tags(ctx, m.Repo(path))
		if IsAbsent(err) {
			mu.Lock()
			defer mu.Unlock()
			missing = append(missing, m.Repo(path).Name())
		} else if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			failures.Add(fault.New(m.Repo(path).Name(), nil, err))
		}
	})
	slices.Sort(missing)
	return missing, failures.Err(ctx)
}
