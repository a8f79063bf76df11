package prune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/signature"
)

// lock is what one lock needs.
type lock struct {
	catalog     string // its name
	time        time.Time
	image       model.Image // of the catalog
	contents    []location
	contentHash string
}

// readLocks reads every lock of every catalog. It keeps the other catalogs', and notes this one's.
func (p *plan) readLocks(ctx context.Context) error {
	var failures fault.Collector
	for _, path := range p.catalogPaths {
		repo, s := p.repos[path], p.store.Named(path)
		hasLock := map[string]bool{}
		for _, digest := range slices.Sorted(maps.Keys(repo.manifests)) {
			isTagged := slices.ContainsFunc(repo.tags[digest], isLockTag)
			if !repo.manifests[digest].isLock && !isTagged {
				continue
			}
			locked, err := s.Unverified(ctx, digest)
			// A run pushes its lock before it signs it, and tags it last. A copy of a catalog elsewhere has no signature for its name.
			if err == nil && isTagged && locked.Catalog.Path == path {
				err = s.Verify(ctx, locked)
			}
			if err != nil {
				failures.Add(fault.New(s.Mirror.Repo(path).At(digest).String(), nil, explainLock(digest, err)))
				continue
			}
			hasLock[locked.Catalog.Digest] = true
			p.addLock(location{path, digest}, locked, isTagged)
		}
		if failures.Err(ctx) == nil {
			failures.Add(p.checkTags(path, hasLock)...)
		}
	}
	for _, name := range p.OtherCatalogs {
		if _, found := p.published[p.store.Named(name).Name()]; !found && failures.Err(ctx) == nil {
			return fault.Usagef("--other-catalogs: %s has no lock; name each catalog as its destination.catalog does", p.store.Named(name).Config.Catalog())
		}
	}
	if err := failures.Err(ctx); err != nil {
		return append(fault.Of(err), fault.Failure{Cause: "nothing is deleted while any lock in the mirror cannot be read and verified"})
	}
	return nil
}

func explainLock(digest string, err error) error {
	if errors.Is(err, signature.ErrUnsigned) {
		return fault.Advise(fmt.Errorf("this lock cannot be trusted: %w", err), "pass its catalog's key as --public-key; or if you know who pushed it, --trust-lock "+digest)
	}
	return fault.Advise(fmt.Errorf("this lock cannot be read: %w", err), "run again; if it is damaged and no cluster uses its catalog, delete that manifest")
}

// checkTags finds a catalog whose needs are unknown.
func (p *plan) checkTags(path string, hasLock map[string]bool) (failures fault.List) {
	repo := p.repos[path]
	fail := func(tag, cause, next string) {
		failures = append(failures, fault.Failure{Image: p.store.Mirror.Repo(path).Tagged(tag).String(), Cause: cause, Next: next})
	}
	for _, tag := range repo.withheld {
		fail(tag, "the registry's policy forbids reading it", "have the policy allow it")
	}
	for digest, tags := range repo.tags {
		if n := slices.IndexFunc(tags, func(tag string) bool { return !ref.IsReservedTag(tag) }); n >= 0 && repo.pushed[digest] && !hasLock[digest] {
			fail(tags[n], "this catalog has lost its lock", "run recatalog run for it, which writes a new one, or delete that tag")
		}
	}
	return failures
}

func (p *plan) addLock(at location, locked *publication.Locked, isTagged bool) {
	l := &lock{catalog: at.path + ":" + locked.Catalog.Destination.Tag, time: locked.Time, image: locked.Catalog.Image(), contents: []location{at}}
	var keys strings.Builder
	for _, image := range append(locked.Contents(), model.Convert(locked.Attachments, model.Attachment.Image)...) {
		keys.WriteString(image.Key())
		for _, digest := range image.Digests() {
			l.contents = append(l.contents, location{image.Path, digest})
		}
		p.usedPaths[image.Path] = true
	}
	l.contentHash = ref.Digest([]byte(keys.String()))
	p.locks[at] = l
	p.addTags(locked.Tags)
	if below, isElsewhere := strings.CutSuffix(at.path, "/"+locked.Catalog.Path); isElsewhere {
		p.nested = append(p.nested, below+"/")
	}
	isOwn := l.catalog == p.store.Name()
	isPublished := slices.ContainsFunc(p.repos[at.path].tags[at.digest], func(tag string) bool { return strings.HasPrefix(tag, "published-") })
	if isOwn {
		isPublished = slices.ContainsFunc(p.history.Entries, func(e publication.Entry) bool { return e.LockDigest == at.digest })
		for _, path := range slices.AppendSeq(locked.Paths(), maps.Keys(locked.MountHints)) {
			p.ownPaths[path] = true
		}
	} else {
		p.keepLock(at)
	}
	if last, isKnown := p.published[l.catalog]; isTagged && !isKnown || isPublished && l.time.After(last) {
		p.published[l.catalog] = time.Time{}
		if isPublished {
			p.published[l.catalog] = l.time
		}
	}
	for _, content := range l.contents {
		p.wasPublished[content] = p.wasPublished[content] || isPublished
	}
}

func (p *plan) addTags(tags map[string]string) {
	for key, digest := range tags {
		p.ownTags[[2]string{key, digest}] = true
	}
}

func (p *plan) keepLock(at location) {
	if l := p.locks[at]; l != nil {
		for _, content := range l.contents {
			p.keep[content] = true
		}
	}
}

// keepPublications keeps those that a tag names, and the last ones. A run publishes whenever upstream changes, if only in
// packages that are not taken. So that a rollback still finds something, the last ones that differ in content are kept too.
func (p *plan) keepPublications(ctx context.Context) error {
	path := p.store.Path()
	tagged, err := p.store.Promotions(ctx)
	if err != nil {
		return err
	}
	if p.history.Current != nil {
		tagged = append(tagged, p.history.Current)
	}
	for _, locked := range tagged {
		p.keepLock(location{path, locked.LockDigest})
	}
	count, different, later := 0, 0, ""
	for _, entry := range slices.Backward(p.history.Entries) {
		at := location{path, entry.LockDigest}
		l := p.locks[at]
		if l == nil {
			return fault.Advise(fmt.Errorf("the lock of publication %d was not found again", entry.Number), "run recatalog run, which repairs its tags, and prune again")
		}
		count++
		isDifferent := l.contentHash != later
		if isDifferent {
			different++
		}
		if count <= p.Keep || isDifferent && (different <= p.Keep || slices.ContainsFunc(l.image.Digests(), p.inUse.hasDigest)) {
			p.keepLock(at)
		}
		later = l.contentHash
	}
	return nil
}
