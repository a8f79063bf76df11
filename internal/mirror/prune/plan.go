package prune

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/mirror/history"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// plan is the mirror at one moment, and what of it can go.
type plan struct {
	*pruner
	store   publication.Store
	entries []runs.Entry // listed before all else, so that any later change shows in them
	history *history.History
	inUse   inUse

	listed       []string // the mirror's repositories, if the registry says
	nested       []string // the prefixes of other mirrors below this one
	catalogPaths []string
	ownPaths     map[string]bool // nothing is deleted elsewhere
	usedPaths    map[string]bool
	repos        map[string]*repository

	locks        map[location]*lock
	published    map[string]time.Time // by catalog, the time of its newest publication
	wasPublished map[location]bool    // the rest is what unfinished runs have left
	ownTags      map[[2]string]bool   // the image tags that recatalog wrote, by "path:tag" and digest

	live     []LiveRun
	building map[string]bool // the paths to which a live run may push what is already there
	keep     map[location]bool

	unneeded  []Manifest
	usedBlobs map[string]bool
	unsized   int
}

// plan finds what can go. If only is set, all that it lacks stays.
func (r *pruner) plan(ctx context.Context, only map[location]bool) (p *plan, err error) {
	p = &plan{pruner: r, store: r.Store.Fresh(), inUse: newInUse(r.InUse, r.Store.Mirror.Layout),
		ownPaths: map[string]bool{}, usedPaths: map[string]bool{}, repos: map[string]*repository{}, locks: map[location]*lock{}, published: map[string]time.Time{},
		wasPublished: map[location]bool{}, ownTags: map[[2]string]bool{}, building: map[string]bool{}, keep: map[location]bool{}, usedBlobs: map[string]bool{}}
	p.entries, err = runs.List(ctx, p.store.Mirror)
	if err != nil {
		return nil, err
	}
	p.history, err = history.Read(ctx, p.store)
	if err != nil {
		return nil, err
	}
	p.store = p.history.Origin
	p.catalogPaths, err = p.findCatalogs(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.survey(ctx, p.catalogPaths); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{p.readLocks, p.keepPublications, p.readRecords, p.surveyImages} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	p.keepTheRest(only)
	p.listUnneeded()
	return p, nil
}

func (p *plan) surveyImages(ctx context.Context) error {
	p.addListedPaths()
	maps.DeleteFunc(p.ownPaths, func(path string, isOwn bool) bool { return !isOwn || !p.isPath(path) })
	paths := slices.Concat(slices.Collect(maps.Keys(p.ownPaths)), slices.Collect(maps.Keys(p.usedPaths)), p.listed)
	return p.survey(ctx, slices.DeleteFunc(paths, func(path string) bool { return !p.isPath(path) }))
}

// keepTheRest keeps each manifest that no lock needs but something else may, and then all that is below a kept one or attached to it.
func (p *plan) keepTheRest(only map[location]bool) {
	for path, repo := range p.repos {
		// A withheld tag could name any manifest, unless a lock says which.
		isUnknown := slices.ContainsFunc(repo.withheld, func(tag string) bool { return !p.isOwnTag(path, tag) || p.inUse.tags[path+":"+tag] })
		for digest, m := range repo.manifests {
			at, subjects := location{path, digest}, repo.subjects[digest]
			// An attachment goes with its subject, if that is ours or was.
			isPushed := repo.pushed[digest] || len(subjects) > 0 && !slices.ContainsFunc(subjects, func(subject string) bool {
				return !repo.pushed[subject] && !p.wasPublished[location{path, subject}]
			})
			isOthers := !p.ownPaths[path] || !isPushed || isUnknown || slices.ContainsFunc(repo.tags[digest], func(tag string) bool {
				return !p.ownTags[[2]string{path + ":" + tag, digest}] && (!m.isLock || !isLockTag(tag))
			})
			isInUse := p.inUse.hasDigest(digest) || slices.ContainsFunc(repo.tags[digest], func(tag string) bool { return p.inUse.tags[path+":"+tag] })
			isLive := len(subjects) == 0 && (len(p.live) > 0 && !p.wasPublished[at] || p.building[path] && !m.isLock)
			isUnreadLock := m.isUnread && slices.Contains(p.catalogPaths, path) && !p.wasPublished[at]
			if isOthers || isInUse || isLive || isUnreadLock || only != nil && !only[at] {
				p.keep[at] = true
			}
		}
	}
	for _, at := range slices.Collect(maps.Keys(p.keep)) {
		p.keepDependents(at)
	}
}

func (p *plan) isOwnTag(path, tag string) bool {
	for digest := range p.repos[path].pushed {
		if p.ownTags[[2]string{path + ":" + tag, digest}] {
			return true
		}
	}
	return false
}

func (p *plan) keepDependents(at location) {
	repo := p.repos[at.path]
	if repo == nil {
		return
	}
	if m := repo.manifests[at.digest]; m != nil && m.isUnread && !p.wasPublished[at] { // no lock says what is below it
		for digest := range repo.manifests {
			p.keep[location{at.path, digest}] = true
		}
	}
	for _, digest := range repo.dependents(at.digest) {
		if dependent := (location{at.path, digest}); !p.keep[dependent] {
			p.keep[dependent] = true
			p.keepDependents(dependent)
		}
	}
}

// listUnneeded orders them so that no kill leaves something that claims to be whole and is not:
// locks go first, an index before its children, and an attachment after its subject.
func (p *plan) listUnneeded() {
	for path, repo := range p.repos {
		depths := repo.depths()
		for digest, m := range repo.manifests {
			at := location{path, digest}
			if m.isUnread {
				p.unsized++
			}
			if p.keep[at] {
				p.usedBlobs[digest] = true
				for _, blob := range m.blobs {
					p.usedBlobs[blob.Digest] = true
				}
				continue
			}
			unneeded := Manifest{Image: p.store.Mirror.Repo(path).At(digest).String(), Kind: Image, location: at, subjects: repo.subjects[digest], order: 1 + depths[digest], content: m,
				Tags: slices.DeleteFunc(slices.Sorted(slices.Values(repo.tags[digest])), ref.IsReservedTag)}
			switch {
			case m.isLock:
				unneeded.Kind, unneeded.order = Lock, 0
			case len(unneeded.subjects) > 0:
				unneeded.Kind = Attachment
			case path == p.store.Path():
				unneeded.Kind = Catalog
			}
			p.unneeded = append(p.unneeded, unneeded)
		}
	}
	slices.SortFunc(p.unneeded, func(a, b Manifest) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.Image, b.Image)) })
}
