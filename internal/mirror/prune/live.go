package prune

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// hasEnded holds for a run once its catalog has a publication of its time or later: it has published, or never can.
func (p *plan) hasEnded(e runs.Entry) bool {
	if e.Kind == runs.KindRun {
		return !e.Started.After(p.published[e.Catalog])
	}
	return e.Done || e.Kind == runs.KindReservation && slices.ContainsFunc(p.entries, func(run runs.Entry) bool {
		return run.Kind == runs.KindRun && e.IsOf(run.Catalog) && run.Started.Equal(e.Started) && p.hasEnded(run)
	})
}

func (p *plan) isLive(e runs.Entry) bool {
	return e.Kind != runs.KindPrune && !p.hasEnded(e) && p.Started.Sub(e.Started) < p.StaleAfter
}

// readRecords keeps what live runs need, and learns where this catalog's other runs and prunes have been.
func (p *plan) readRecords(ctx context.Context) error {
	for _, e := range p.entries {
		isOwn, isLive := e.IsOf(p.store.Name()), p.isLive(e)
		if e.Kind == runs.KindReservation {
			for _, path := range p.catalogPaths {
				if isLive {
					p.keepLock(location{path, e.Lock})
				}
			}
			continue
		}
		if !isOwn && !isLive {
			continue
		}
		record, err := e.Read(ctx, p.store.Mirror)
		if ctx.Err() != nil || errors.Is(err, store.ErrUnavailable) {
			return errors.Join(err, ctx.Err())
		}
		// An unread record leaves more in place, or at worst makes its run fail before it publishes.
		p.addTags(record.Tags)
		images := locations(record.Images)
		for _, at := range images {
			p.ownPaths[at.path] = p.ownPaths[at.path] || isOwn
			p.wasPublished[at] = p.wasPublished[at] || e.Kind == runs.KindPrune
		}
		for _, path := range record.Builds {
			p.ownPaths[path] = p.ownPaths[path] || isOwn
		}
		if isLive {
			p.keepRun(LiveRun{e.Catalog, e.Started}, images, record.Builds)
		}
	}
	return nil
}

func locations(keys []string) (all []location) {
	for _, key := range keys {
		path, digest, _ := strings.Cut(key, "@")
		all = append(all, location{path, digest})
	}
	return all
}

// keepRun keeps what a run's lock lists. Until it has one, any old bundle or catalog may turn out to be what it builds.
func (p *plan) keepRun(run LiveRun, images []location, builds []string) {
	if !slices.Contains(p.live, run) {
		p.live = append(p.live, run)
	}
	for _, at := range images {
		p.keep[at] = true
	}
	for at, l := range p.locks {
		if l.catalog == run.Catalog && l.time.Equal(run.Started) {
			p.keepLock(at)
			return
		}
	}
	for _, path := range append(builds, p.store.Named(run.Catalog).Path()) {
		p.building[path] = true
	}
}

// inUse is the images of pods.
type inUse struct {
	digests map[string]bool
	tags    map[string]bool // "path:tag", for each path that a name could stand for
}

// newInUse reads names loosely. A cluster may know the mirror by any name, and a node's rules send it upstream's names.
func newInUse(names []string, layout ref.Layout) inUse {
	u := inUse{map[string]bool{}, map[string]bool{}}
	for _, name := range names {
		_, name = ref.CutScheme(name) // as in Docker's docker-pullable://
		name, digest, _ := strings.Cut(name, "@")
		u.digests[digest], u.digests[name] = true, true // an image's ID may be a digest alone
		image, err := ref.Parse(name)
		if err != nil || digest != "" && image.Tag == "" {
			continue
		}
		u.tags[layout.ImagePath(image)+":"+image.ImpliedTag()] = true
		for path, ok := image.Name(), true; ok; _, path, ok = strings.Cut(path, "/") {
			u.tags[path+":"+image.ImpliedTag()] = true
		}
	}
	return u
}

func (u inUse) hasDigest(digest string) bool { return u.digests[digest] }
