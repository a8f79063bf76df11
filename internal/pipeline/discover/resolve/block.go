package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

var errBlocked = errors.New("it matches block.images")

func blocked() error {
	return fault.Advise(errBlocked, "list the bundle under block.bundles too, or name a replacement under images.substitute")
}

// refuseForbidden fails a look-up of an image that is blocked by its name, its digest or one of its platforms' digests, or that fails a trust rule.
// A name that has a substitute is never fetched, so only the substitute counts.
func (r *resolver) refuseForbidden(ctx context.Context, name ref.Image, l lookup) lookup {
	if l.image == nil {
		return l
	}
	if r.Config.Block.HasImage(r.Config.Images.Fetched(name), append(l.image.Digests(), l.image.Upstream.Digest)...) {
		return lookup{err: blocked()}
	}
	if err := r.verify(ctx, l.image.Upstream, nil); err != nil {
		return lookup{err: err}
	}
	return l
}

func (r *resolver) isBlocked(reference model.Reference, image *Image) bool {
	return r.Config.Block.HasImage(reference.Upstream, append(image.Digests(), reference.Digest)...)
}

// blockedReference returns a reference of a bundle that was resolved before, and is blocked now.
func (r *resolver) blockedReference(b *model.Bundle) (model.Reference, bool) {
	if len(r.Config.Block.Images) == 0 {
		return model.Reference{}, false
	}
	n := slices.IndexFunc(b.References, func(reference model.Reference) bool { return r.isBlocked(reference, r.previous.image(reference)) })
	if n < 0 {
		return model.Reference{}, false
	}
	return b.References[n], true
}

func (r *resolver) hasBlocked(b *model.Bundle) bool {
	_, found := r.blockedReference(b)
	return found
}

// addForbidden breaks a bundle that is blocked by its image's digest, or that could only be reused as it was published.
func (r *resolver) addForbidden(ctx context.Context, b *resolved) {
	if b.reused {
		if untrusted := r.verifyPublished(ctx, b.Bundle); untrusted != nil {
			b.problems = append(b.problems, *untrusted)
		}
	}
	if r.Config.Block.HasBundle(b.Name, b.Source, b.SourceDigest) {
		b.addBundleProblem(blocked(), true)
	} else if reference, found := r.blockedReference(b.Bundle); found {
		b.problems = append(b.problems, problem{what: reference.Source.String(), use: firstUse(reference.Uses), err: blocked(), missing: true})
	}
}

// findBlocked lists, with the reason, the bundles that selection must do without.
// A package that stays as it was published cannot be built again, so there any blocked or untrusted image costs its bundle.
func (s *selector) findBlocked(ctx context.Context) map[string]map[string]string {
	all := map[string]map[string]string{}
	if s.Config.Block.IsEmpty() && s.Trust == nil {
		return all
	}
	for name, pkg := range s.catalog.Packages() {
		reasons := map[string]string{}
		for _, entry := range pkg.Bundles {
			published := s.previous.bundles[model.BundleID{Package: name, Bundle: entry.Name}]
			isHeld := published != nil && (s.held[name] || s.standby[name])
			if s.Config.Block.HasBundle(entry.Name, entry.Image) || isHeld && s.Config.Block.HasBundle(entry.Name, published.Source, published.SourceDigest) {
				reasons[entry.Name] = "the config blocks it"
			} else if !isHeld {
				continue
			} else if reference, found := s.blockedReference(published); found {
				reasons[entry.Name] = fmt.Sprintf("it needs %s, which the config blocks", reference.Source)
			} else if why, _ := s.heldUntrusted.Do(ctx, published, func() (string, error) { return s.untrustedOfHeld(ctx, name, published), nil }); why != "" {
				reasons[entry.Name] = why
			}
		}
		if len(reasons) > 0 {
			all[name] = reasons
		}
	}
	return all
}

func (s *selector) blockedFindings(pkg string) (findings []model.Finding) {
	for _, name := range slices.Sorted(maps.Keys(s.request.Blocked[pkg])) {
		findings = append(findings, model.Finding{Kind: model.Blocked, Bundle: name, Value: name, Why: name + " is kept out, because " + s.request.Blocked[pkg][name]})
	}
	return findings
}

// unknownBlocked warns of a mistyped name, which would keep nothing out. An import sees too little of the catalog to tell.
func (s *selector) unknownBlocked(upstream map[string]*catalog.Package) (findings []model.Finding) {
	if s.Import != nil || len(s.Config.Block.Bundles) == 0 {
		return nil
	}
	var names []string
	for _, pkg := range upstream {
		names = append(names, model.Convert(pkg.Bundles, func(b *catalog.Bundle) string { return b.Name })...)
	}
	for _, pkg := range s.previous.Packages {
		names = append(names, model.Convert(pkg.History, func(r model.Release) string { return r.Name })...)
	}
	slices.Sort(names)
	for _, name := range s.Config.Block.Bundles {
		pkg, _, _ := strings.Cut(name, ".")
		if !slices.Contains(names, name) && (!s.Config.IsOneOfSeveral || upstream[pkg] != nil) {
			findings = append(findings, model.Finding{Kind: model.Warning, Value: name,
				Why:  fmt.Sprintf("block.bundles lists %q, which is not in the catalog", name),
				Next: fmt.Sprintf("did you mean %q? If it is still to come, leave it there", fault.Nearest(name, names))})
		}
	}
	return findings
}
