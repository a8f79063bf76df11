package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// repository is what one repository's tags lead to.
type repository struct {
	manifests map[string]*manifest
	pushed    map[string]bool     // the digests with a keep tag, which only recatalog writes
	tags      map[string][]string // by digest, all others but attachments'
	subjects  map[string][]string // by digest, what it is attached to
	attached  map[string][]string // and the other way round
	withheld  []string            // the tags whose digest the registry's policy hides
}

// manifest is as much of one as prune needs.
type manifest struct {
	size     int64
	children []string
	subject  string
	blobs    []oci.Descriptor
	isLock   bool
	isUnread bool
}

var (
	keepTag       = regexp.MustCompile(`^d-([0-9a-f]{64})$`)
	attachmentTag = regexp.MustCompile(`^sha256-([0-9a-f]{64})(\.sig|\.att|\.sbom)?$`)
)

// survey reads the repositories that it has not read yet.
func (p *plan) survey(ctx context.Context, paths []string) error {
	m, limit := p.store.Mirror, p.store.Config.Network.Concurrency
	paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool { return p.repos[path] != nil })
	var failures fault.Collector
	var mu sync.Mutex
	var jobs []func()
	for _, path := range paths {
		p.repos[path] = &repository{manifests: map[string]*manifest{}, pushed: map[string]bool{}, tags: map[string][]string{}, subjects: map[string][]string{}, attached: map[string][]string{}}
	}
	parallel.Each(ctx, limit, paths, func(path string) {
		tags, err := m.CachedTags(ctx, path)
		if err == nil && tags == nil {
			err = whyNoTags(ctx, m, path)
		}
		if err != nil {
			failures.Add(fault.New(m.Repo(path).Name(), nil, err))
		}
		mu.Lock()
		defer mu.Unlock()
		for tag := range tags {
			jobs = append(jobs, func() {
				defer p.Reading.Done()
				if err := p.surveyTag(ctx, &mu, path, tag); err != nil {
					failures.Add(fault.New(m.Repo(path).Tagged(tag).String(), nil, err))
				}
			})
		}
	})
	p.Reading.AddTotal(len(jobs))
	parallel.Run(ctx, limit, jobs)
	return failures.Err(ctx)
}

// whyNoTags is nil for a repository that is not there. Nothing is deleted from one whose tags are unknown, so its absence need not be certain.
func whyNoTags(ctx context.Context, m *mirror.Mirror, path string) error {
	_, err := m.Source().Tags(ctx, m.Repo(path))
	if mirror.IsAbsent(err) {
		return nil
	}
	return fault.Advise(errors.Join(publication.ErrNoTagList, err), "allow this account to list tags")
}

func (p *plan) surveyTag(ctx context.Context, mu *sync.Mutex, path, tag string) (err error) {
	repo := p.repos[path]
	update := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
	}
	var digest string
	match, attachment := keepTag.FindStringSubmatch(tag), attachmentTag.FindStringSubmatch(tag)
	if match != nil {
		digest = "sha256:" + match[1]
	} else {
		digest, err = p.store.Mirror.Resolve(ctx, path, tag)
	}
	switch {
	case errors.Is(err, store.ErrPolicy) && attachment != nil: // Harbor deletes it with its subject
		return nil
	case errors.Is(err, store.ErrPolicy):
		update(func() { repo.withheld = append(repo.withheld, tag) })
		return nil
	case err != nil || digest == "":
		return err
	}
	found := map[string]*manifest{}
	err = p.readTree(ctx, location{path, digest}, found)
	update(func() {
		maps.Copy(repo.manifests, found)
		for referrer, m := range found {
			if m.subject != "" {
				repo.attach(m.subject, referrer)
			}
		}
		switch {
		case attachment != nil:
			repo.attach("sha256:"+attachment[1], digest)
		case match == nil:
			repo.tags[digest] = append(repo.tags[digest], tag)
		case found[digest] != nil:
			repo.pushed[digest] = true
		}
	})
	return err
}

// readTree adds a manifest and all below it, as far as the mirror has them.
func (p *plan) readTree(ctx context.Context, at location, found map[string]*manifest) error {
	if found[at.digest] != nil {
		return nil
	}
	if len(found) > oci.MaxManifests*oci.MaxNesting {
		return fmt.Errorf("it has more than %d manifests below it", oci.MaxManifests*oci.MaxNesting)
	}
	m, err := p.manifests.Do(ctx, at, func() (*manifest, error) { return summarize(p.store.Mirror.Manifest(ctx, at.path, at.digest)) })
	if mirror.IsAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	found[at.digest] = m
	for _, child := range m.children {
		if err := p.readTree(ctx, location{at.path, child}, found); err != nil {
			return err
		}
	}
	return nil
}

// summarize takes a manifest of a kind that we do not know, such as someone's schema 1 image, to list no other.
func summarize(m *oci.Manifest, err error) (*manifest, error) {
	if errors.Is(err, store.ErrPolicy) || errors.Is(err, oci.ErrInvalid) {
		return &manifest{isUnread: true}, nil
	} else if err != nil {
		return nil, err
	}
	return &manifest{size: int64(len(m.Raw)), isLock: publication.IsLock(m), subject: cmp.Or(m.Subject, &oci.Descriptor{}).Digest,
		children: model.Convert(m.Manifests, func(child oci.Descriptor) string { return child.Digest }),
		blobs:    model.Convert(m.Blobs(), func(blob oci.Descriptor) oci.Descriptor { return oci.Descriptor{Digest: blob.Digest, Size: blob.Size} })}, nil
}

func (r *repository) attach(subject, digest string) {
	if !slices.Contains(r.subjects[digest], subject) {
		r.subjects[digest], r.attached[subject] = append(r.subjects[digest], subject), append(r.attached[subject], digest)
	}
}

// dependents lists a manifest's children, and what is attached to it.
func (r *repository) dependents(digest string) []string {
	if m := r.manifests[digest]; m != nil {
		return slices.Concat(m.children, r.attached[digest])
	}
	return r.attached[digest]
}

// depths gives each manifest a greater number than all that it depends on. Only a tag that someone has forged can make a circle.
func (r *repository) depths() map[string]int {
	depths := map[string]int{}
	for range 4 * oci.MaxNesting {
		for digest := range r.manifests {
			for _, dependent := range r.dependents(digest) {
				depths[dependent] = max(depths[dependent], depths[digest]+1)
			}
		}
	}
	return depths
}
