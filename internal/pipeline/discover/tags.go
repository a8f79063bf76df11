package discover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// claim is one reference's wish for a tag.
type claim struct {
	*model.Reference
	bundle  *model.Bundle // nil for images.extra
	version semver.Version
}

// contest is all the claims on one tag.
type contest struct {
	workspace.Tag
	claims []claim
	owner  string // the digest that has the tag, or had it until the mirror lost it; or ""
	exists bool
}

// assignTags gives each tag to one digest, marks the references that lose, and returns the tags to write.
func (r *run) assignTags(ctx context.Context, l *model.Publication) (tags []workspace.Tag, err error) {
	contests := gatherClaims(l)
	keys := slices.Sorted(maps.Keys(contests))
	var failures fault.Collector
	parallel.Each(ctx, r.Config.Network.Concurrency, keys, func(key string) {
		if err := r.findOwner(ctx, key, contests[key]); err != nil {
			failures.Add(fault.New(r.mirror.Layout.Repository.String()+"/"+key, nil, err))
		}
	})
	if err := failures.Err(ctx); err != nil {
		return nil, err
	}
	l.Tags = map[string]string{}
	maps.Copy(l.Tags, r.past.Tags)
	for _, key := range keys {
		c := contests[key]
		c.Digest = c.winner(r.Refresh)
		// A tag that was never ours stays out of the lock, which vouches for what it lists.
		if c.isClaimed(c.Digest) {
			c.Move = c.exists && c.owner != c.Digest
			if l.Tags[key] = c.Digest; !c.exists || c.Move {
				tags = append(tags, c.Tag)
			}
		}
		c.markLosers(l)
	}
	return tags, nil
}

func gatherClaims(l *model.Publication) map[string]*contest {
	contests := map[string]*contest{}
	add := func(references []model.Reference, bundle *model.Bundle, version semver.Version) {
		for n, reference := range references {
			if reference.Tag == "" {
				continue
			}
			key := reference.Path + ":" + reference.Tag
			if contests[key] == nil {
				contests[key] = &contest{Tag: workspace.Tag{Path: reference.Path, Tag: reference.Tag}}
			}
			contests[key].claims = append(contests[key].claims, claim{&references[n], bundle, version})
		}
	}
	add(l.Extra, nil, semver.Version{})
	for _, bundle := range l.Bundles() {
		version, _ := semver.ParseTolerant(bundle.Version)
		add(bundle.References, bundle, version)
	}
	return contests
}

// findOwner takes the lock's word, unless the mirror has lost the tag or a refresh doubts it.
func (r *run) findOwner(ctx context.Context, key string, c *contest) error {
	c.owner = r.past.Tags[key]
	listing, err := r.mirror.Listed(ctx, c.Path)
	if err != nil {
		return err
	}
	named := c.owner
	if listing.Lacks(c.Tag.Tag) {
		named = ""
	} else if c.owner == "" || r.Refresh || listing == nil {
		named, err = r.mirror.Resolve(ctx, c.Path, c.Tag.Tag)
	}
	if c.exists = named != ""; c.exists || !c.isClaimed(c.owner) {
		c.owner = named
	}
	return err
}

func (c *contest) isClaimed(digest string) bool {
	return slices.ContainsFunc(c.claims, func(one claim) bool { return one.Digest == digest })
}

// winner is the digest already published, else an unpinned use's, else the newest bundle's.
// A refresh takes a tag only from a digest that nothing names by it any more.
func (c *contest) winner(refresh bool) string {
	if ref.IsReservedTag(c.Tag.Tag) {
		return ""
	}
	if c.owner != "" && (!refresh || c.isClaimed(c.owner)) {
		return c.owner
	}
	best := c.claims[0]
	for _, next := range c.claims[1:] {
		if next.Unpinned && !best.Unpinned || next.Unpinned == best.Unpinned && next.version.GT(best.version) {
			best = next
		}
	}
	return best.Digest
}

func (c *contest) markLosers(l *model.Publication) {
	for _, one := range c.claims {
		if one.Digest == c.Digest || one.bundle != nil && (one.bundle.Digest != "" || one.bundle.RewrittenInCatalog) { // a published bundle stays as it is
			continue
		}
		one.TagTaken = true
		finding := model.Finding{Kind: model.TagConflict, Value: one.Source.String(),
			Why:  fmt.Sprintf("the mirror's tag %s stands for another image, so this one is named with its digest", c.Tag.Tag),
			Next: "--refresh moves the tag, once nothing names the other image by it"}
		if one.bundle == nil {
			l.Findings = append(l.Findings, finding)
		} else {
			finding.Bundle = one.bundle.Name
			one.bundle.Findings = append(one.bundle.Findings, finding)
		}
	}
}
