package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// claim is one reference that wants a tag.
type claim struct {
	*model.Reference
	bundle  *model.Bundle // nil for images.extra
	version semver.Version
}

// tagClaims is all the claims on one tag.
type tagClaims struct {
	workspace.Tag
	claims  []claim
	owner   string // the digest that has the tag, or had it until the mirror lost it; or runs.AnyDigest; or ""
	exists  bool
	movable bool // this run may take the tag from its owner
	guessed bool // the owner could not be read, so publish has to confirm it
}

// assignTags gives each tag to one digest, marks the references that lose, and returns the tags to write.
func (p *placer) assignTags(ctx context.Context, pub *model.Publication) (tags []workspace.Tag, err error) {
	byTag := groupClaims(pub)
	keys := slices.Sorted(maps.Keys(byTag))
	named := p.previous.NamedTags()
	var failures fault.Collector
	parallel.Each(ctx, p.Config.Network.Concurrency, keys, func(key string) {
		if err := p.findOwner(ctx, key, byTag[key], named[key].Digest != ""); err != nil {
			failures.Add(fault.New(p.mirror.Layout.Repository.String()+"/"+key, nil, err))
		}
	})
	if err := failures.Err(ctx); err != nil {
		return nil, err
	}
	if err := p.findMovable(ctx, byTag); err != nil {
		return nil, err
	}
	pub.Tags = map[string]string{}
	maps.Copy(pub.Tags, p.previous.Tags)
	for _, key := range keys {
		c := byTag[key]
		if err := p.guessOwner(ctx, c); err != nil {
			return nil, err
		}
		c.Digest = c.winner()
		// A tag that recatalog did not write stays out of the lock, which vouches for what it lists.
		if c.isClaimed(c.Digest) {
			c.Move = c.exists && c.owner != c.Digest
			pub.Tags[key] = c.Digest
			if !c.exists || c.Move || c.guessed {
				tags = append(tags, c.Tag)
			}
		}
		c.markConflicts(pub)
	}
	return tags, nil
}

func groupClaims(pub *model.Publication) map[string]*tagClaims {
	byTag := map[string]*tagClaims{}
	present := map[string]bool{}
	for _, image := range pub.Images {
		present[image.Key()] = true
	}
	add := func(references []model.Reference, bundle *model.Bundle, version semver.Version) {
		for n, reference := range references {
			if reference.Tag == "" || reference.IsCached() || !present[reference.Image().Key()] {
				continue
			}
			key := reference.Path + ":" + reference.Tag
			if byTag[key] == nil {
				byTag[key] = &tagClaims{Tag: workspace.Tag{Path: reference.Path, Tag: reference.Tag}}
			}
			byTag[key].claims = append(byTag[key].claims, claim{&references[n], bundle, version})
		}
	}
	add(pub.Extra, nil, semver.Version{})
	for _, bundle := range pub.Bundles() {
		version, _ := semver.ParseTolerant(bundle.Version)
		add(bundle.References, bundle, version)
	}
	return byTag
}

// findOwner trusts the lock, unless the mirror has lost the tag or this is a refresh. A tag that is not in use may have been pruned and written again.
func (p *placer) findOwner(ctx context.Context, key string, c *tagClaims, isInUse bool) error {
	c.owner = p.previous.Tags[key]
	tags, err := p.mirror.CachedTags(ctx, c.Path)
	if err != nil {
		return err
	}
	tagged := c.owner
	if tags.Lacks(c.Tag.Tag) {
		tagged = ""
	} else if !isInUse || p.Refresh || tags == nil || p.lost.tags[key] {
		tagged, err = p.mirror.Resolve(ctx, c.Path, c.Tag.Tag)
	}
	if errors.Is(err, store.ErrPolicy) {
		tagged, err = cmp.Or(c.owner, runs.AnyDigest), nil
	}
	c.exists = tagged != ""
	if c.exists || !c.isClaimed(c.owner) {
		c.owner = tagged
	}
	return err
}

// findMovable marks the tags that nothing names their digest by any more, and that this catalog wrote: in a
// publication, if this is a refresh or the tag has been altered, or in a run that never finished.
func (p *placer) findMovable(ctx context.Context, byTag map[string]*tagClaims) error {
	var others *runs.Others
	for key, c := range byTag {
		if c.owner == "" || c.isClaimed(c.owner) {
			continue
		}
		if others == nil {
			var err error
			others, err = runs.ReadOthers(ctx, p.Store, p.previous.Time)
			if err != nil {
				return err
			}
		}
		locked := p.previous.Tags[key]
		isOurs := locked != "" && (p.Refresh || p.lost.tags[key] || p.wasRefreshed(c)) || locked != c.owner && others.LeftBehind(key, c.owner) ||
			c.owner == runs.AnyDigest && others.HasUnreadRun(p.Started)
		c.movable = isOurs && !others.Names(key, c.owner)
	}
	return nil
}

// wasRefreshed says whether an import gives a new digest to something that named the tag before.
func (p *placer) wasRefreshed(c *tagClaims) bool {
	if p.Import == nil {
		return false
	}
	for _, published := range p.previous.Bundles() {
		if slices.ContainsFunc(c.claims, func(one claim) bool { return one.bundle != nil && one.bundle.Name == published.Name }) {
			return true
		}
	}
	return slices.ContainsFunc(c.claims, func(one claim) bool { return one.bundle == nil })
}

// guessOwner takes a tag that may be neither read nor moved to name the wanted image, if the registry's policy forbids reading that too.
func (p *placer) guessOwner(ctx context.Context, c *tagClaims) error {
	if c.owner != runs.AnyDigest || c.movable {
		return nil
	}
	wanted := c.bestClaim()
	_, err := p.mirror.Resolve(ctx, c.Path, ref.KeepTag(wanted))
	if errors.Is(err, store.ErrPolicy) {
		c.owner, c.guessed = wanted, true
		return nil
	} else if err != nil {
		return err
	}
	tagged, err := p.mirror.Resolve(ctx, c.Path, c.Tag.Tag) // this run may have signed its image by now
	if errors.Is(err, store.ErrPolicy) {
		return nil
	}
	c.owner, c.exists = tagged, tagged != ""
	return err
}

func (c *tagClaims) isClaimed(digest string) bool {
	return slices.ContainsFunc(c.claims, func(one claim) bool { return one.Digest == digest })
}

// winner is the digest already published, else the best claim's.
func (c *tagClaims) winner() string {
	if ref.IsReservedTag(c.Tag.Tag) {
		return ""
	}
	if c.owner != "" && !c.movable {
		return c.owner
	}
	return c.bestClaim()
}

// bestClaim is the digest of an unpinned use, else of the newest bundle.
func (c *tagClaims) bestClaim() string {
	best := c.claims[0]
	for _, next := range c.claims[1:] {
		if next.Unpinned && !best.Unpinned || next.Unpinned == best.Unpinned && next.version.GT(best.version) {
			best = next
		}
	}
	return best.Digest
}

func (c *tagClaims) markConflicts(pub *model.Publication) {
	for _, one := range c.claims {
		if one.Digest == c.Digest || one.bundle != nil && (one.bundle.Digest != "" || one.bundle.RewrittenInCatalog) { // a published bundle stays as it is
			continue
		}
		one.TagTaken = true
		finding := model.Finding{Kind: model.TagConflict, Value: one.Source.String(),
			Why:  fmt.Sprintf("the mirror's tag %s points to another image, so this one is named with its digest", c.Tag.Tag),
			Next: "a refresh moves the tag if this catalog wrote it, once no catalog names the other image by it"}
		if one.bundle == nil {
			pub.Findings = append(pub.Findings, finding)
		} else {
			finding.Bundle = one.bundle.Name
			one.bundle.Findings = append(one.bundle.Findings, finding)
		}
	}
}
