package prune

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/history"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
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
	return p, p.listUnneeded(ctx, only)
}

func (p *plan) surveyImages(ctx context.Context) error {
	p.addListedPaths()
	maps.DeleteFunc(p.ownPaths, func(path string, isOwn bool) bool { return !isOwn || !p.isPath(path) })
	paths := slices.Concat(slices.Collect(maps.Keys(p.ownPaths)), slices.Collect(maps.Keys(p.usedPaths)), p.listed)
	return p.survey(ctx, slices.DeleteFunc(paths, func(path string) bool { return !p.isPath(path) }))
}

// keepTheRest keeps each manifest that no lock needs but something else may, and then all that is below a kept one.
func (p *plan) keepTheRest(only map[location]bool) {
	for path, repo := range p.repos {
		// A withheld tag could name any manifest, unless a lock says which.
		isUnknown := slices.ContainsFunc(repo.withheld, func(tag string) bool { return !p.isOwnTag(path, tag) || p.inUse.tags[path+":"+tag] })
		for digest, m := range repo.manifests {
			at := location{path, digest}
			isOthers := !p.ownPaths[path] || !repo.pushed[digest] || isUnknown || slices.ContainsFunc(repo.tags[digest], func(tag string) bool {
				return !p.ownTags[[2]string{path + ":" + tag, digest}] && (!m.isLock || !isLockTag(tag))
			})
			isInUse := p.inUse.hasDigest(digest) || slices.ContainsFunc(repo.tags[digest], func(tag string) bool { return p.inUse.tags[path+":"+tag] })
			isLive := len(p.live) > 0 && !p.wasPublished[at] || p.building[path] && !m.isLock
			isUnreadLock := m.isUnread && slices.Contains(p.catalogPaths, path) && !p.wasPublished[at]
			if isOthers || isInUse || isLive || isUnreadLock || only != nil && !only[at] {
				p.keep[at] = true
			}
		}
	}
	for _, at := range slices.Collect(maps.Keys(p.keep)) {
		p.keepChildren(at)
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

func (p *plan) keepChildren(at location) {
	repo := p.repos[at.path]
	if repo == nil || repo.manifests[at.digest] == nil {
		return
	}
	if repo.manifests[at.digest].isUnread && !p.wasPublished[at] { // no lock says what is below it
		for digest := range repo.manifests {
			p.keep[location{at.path, digest}] = true
		}
	}
	for _, digest := range repo.manifests[at.digest].children {
		if child := (location{at.path, digest}); !p.keep[child] {
			p.keep[child] = true
			p.keepChildren(child)
		}
	}
}

// listUnneeded orders them so that no kill leaves something that claims to be whole and is not:
// locks go first, an index before its children, and a signature after its subject.
func (p *plan) listUnneeded(ctx context.Context, only map[location]bool) error {
	var signed []location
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
			unneeded := Manifest{Kind: Image, Tags: slices.DeleteFunc(slices.Sorted(slices.Values(repo.tags[digest])), ref.IsReservedTag), location: at, subject: digest, order: 1 + depths[digest], content: m}
			if m.isLock {
				unneeded.Kind, unneeded.order = Lock, 0
			} else if path == p.store.Path() {
				unneeded.Kind = Catalog
			}
			p.unneeded = append(p.unneeded, unneeded)
		}
		for subject := range repo.signatures {
			at := location{path, subject}
			if p.ownPaths[path] && !p.keep[at] && (repo.pushed[subject] || p.wasPublished[at]) && (only == nil || only[at]) {
				signed = append(signed, at)
			}
		}
	}
	if err := p.addSignatures(ctx, signed); err != nil {
		return err
	}
	for n, m := range p.unneeded {
		p.unneeded[n].Image = p.store.Mirror.Repo(m.path).At(m.digest).String()
	}
	slices.SortFunc(p.unneeded, func(a, b Manifest) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.Image, b.Image)) })
	return nil
}

// depths counts the indexes above each manifest.
func (r *repository) depths() map[string]int {
	depths := map[string]int{}
	for changed := true; changed; {
		changed = false
		for digest, m := range r.manifests {
			for _, child := range m.children {
				if depths[child] <= depths[digest] {
					depths[child], changed = depths[digest]+1, true
				}
			}
		}
	}
	return depths
}

func (p *plan) addSignatures(ctx context.Context, subjects []location) error {
	m := p.store.Mirror
	var mu sync.Mutex
	var failures fault.Collector
	parallel.Each(ctx, p.store.Config.Network.Concurrency, subjects, func(at location) {
		tag := ref.SignatureTag(at.digest)
		signature, err := m.Manifest(ctx, at.path, tag)
		if err != nil {
			if !mirror.IsAbsent(err) && !errors.Is(err, store.ErrPolicy) { // Harbor deletes it with its subject
				failures.Add(fault.New(m.Repo(at.path).Tagged(tag).String(), nil, err))
			}
			return
		}
		content, _ := summarize(signature, nil)
		mu.Lock()
		defer mu.Unlock()
		if p.repos[at.path].manifests[signature.Digest] == nil { // else someone has given it a tag of their own
			p.unneeded = append(p.unneeded, Manifest{Kind: Signature, location: location{at.path, signature.Digest}, subject: at.digest, order: math.MaxInt, content: content})
		}
	})
	return failures.Err(ctx)
}
