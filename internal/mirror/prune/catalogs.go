package prune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// findCatalogs lists the paths that may hold locks: those that have announced themselves, those that the user names, and those that a search finds.
func (p *plan) findCatalogs(ctx context.Context) ([]string, error) {
	paths, err := p.search(ctx)
	if err != nil {
		return nil, err
	}
	names := append([]string{p.store.Name()}, p.OtherCatalogs...)
	for n, e := range p.entries {
		if e.Kind != runs.KindRun {
			continue
		}
		if known := slices.IndexFunc(names, e.IsOf); known >= 0 {
			p.entries[n].Catalog = names[known]
			continue
		}
		if e.Catalog == "" {
			run, err := e.Read(ctx, p.store.Mirror)
			if err != nil {
				return nil, fault.Advise(fmt.Errorf("a run's catalog is unknown: %w", err), "name it with --other-catalogs")
			}
			p.entries[n].Catalog = run.Catalog
		}
		names = append(names, p.entries[n].Catalog)
	}
	for _, name := range names {
		paths = append(paths, p.store.Named(name).Path())
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool { return !p.isPath(path) }), nil
}

// isPath guards against a record's text, which anyone who can push may have written.
func (p *plan) isPath(path string) bool {
	repo := p.store.Mirror.Repo(path)
	parsed, err := ref.Parse(repo.Name())
	return err == nil && parsed == repo && path != "" && path != ref.RunsPath
}

// search lists the mirror's repositories, and returns those with a lock's tag. A catalog with only a lock of format 1 shows in no other way.
func (p *plan) search(ctx context.Context) (withLocks []string, err error) {
	m := p.store.Mirror
	all, err := m.Paths(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil && slices.Contains(all, p.store.Path()): // some registries list only what is public
	case p.OtherCatalogs != nil:
		logging.From(ctx).Debug("the registry cannot be searched", "error", err)
		return nil, nil
	case errors.Is(err, store.ErrUnavailable):
		return nil, fault.Advise(fmt.Errorf("listing the repositories of %s: %w", m.Layout.Repository.Host, err), "run again later, or pass --other-catalogs")
	default:
		return nil, fault.Usagef("%s does not list its repositories, so a catalog that an earlier recatalog published below %s would go unseen, and lose its images; "+
			"name every other catalog there, as in --other-catalogs certified:v4.16, or pass --other-catalogs none", m.Layout.Repository.Host, m.Layout.Repository)
	}
	p.listed = all
	parallel.Each(ctx, p.store.Config.Network.Concurrency, all, func(path string) { _, _ = m.CachedTags(ctx, path) }) // the loop reports an error
	for _, path := range all {
		tags, err := m.CachedTags(ctx, path)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(slices.Collect(maps.Keys(tags)), isLockTag) {
			withLocks = append(withLocks, path)
		}
	}
	return withLocks, nil
}

func isLockTag(tag string) bool {
	return ref.IsReservedTag(tag) && !strings.HasPrefix(tag, "d-") && !strings.HasPrefix(tag, "sha256-")
}

// addListedPaths takes in the repositories that only a search shows: a run that ends before its plan has recorded none.
// Their names must be a mirror's own, and not below another mirror's repository.
func (p *plan) addListedPaths() {
	for _, path := range p.listed {
		if below, ok := strings.CutSuffix(path, "/"+ref.RunsPath); ok {
			p.nested = append(p.nested, below+"/")
		}
	}
	for _, path := range p.listed {
		host, _, _ := strings.Cut(path, "/")
		isNested := slices.ContainsFunc(p.nested, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
		if !isNested && (host == "bundles" || strings.Contains(host, ".")) && !slices.Contains(p.catalogPaths, path) {
			p.ownPaths[path] = true
		}
	}
}

func (p *plan) otherCatalogs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.published)), func(name string) bool { return name == p.store.Name() })
}
