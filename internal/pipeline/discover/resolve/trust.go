package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/trust"
)

// errSignatureUnread is of no class that counts as missing, so that a registry's fault never decides what is published.
var errSignatureUnread = errors.New("its signatures could not be read")

// isForbidden says whether the config keeps something out, by block or by trust.
func isForbidden(err error) bool {
	return errors.Is(err, errBlocked) || errors.Is(err, trust.ErrUntrusted)
}

// verify checks upstream's signature on the digest that is used. index, if set, finds the digest of an index above that, whose signature counts too.
func (r *resolver) verify(ctx context.Context, image ref.Image, index func() (string, error)) error {
	rules := r.Trust.For(image)
	if len(rules) == 0 {
		return nil
	}
	image = image.At(image.Digest)
	return r.verifications.Run(ctx, image, func() error {
		verified, holds := rules.Renew(r.previous.verified[image])
		var err error
		if !holds {
			verified, err = r.verifyAnew(ctx, rules, image, index)
		}
		if err != nil {
			return err
		}
		verified.Image = image
		r.mu.Lock()
		defer r.mu.Unlock()
		r.verified[image] = verified
		return nil
	})
}

func (r *resolver) verifyAnew(ctx context.Context, rules trust.Rules, image ref.Image, index func() (string, error)) (model.Verification, error) {
	signed := image
	verified, err := rules.Verify(ctx, r.Upstream, signed)
	if errors.Is(err, trust.ErrUntrusted) && index != nil {
		above, indexErr := index()
		if indexErr != nil && !errors.Is(indexErr, store.ErrNotFound) {
			err = indexErr
		} else if above != "" {
			signed = image.At(above)
			verified, err = rules.Verify(ctx, r.Upstream, signed)
		}
	}
	if err == nil || ctx.Err() != nil || fault.IsLocal(err) {
		return verified, r.abortIfLocal(err)
	}
	if published, ok := r.previous.references[image]; ok && r.Stored != nil && !published.IsCached() { // upstream may have deleted what was carried
		source, stored := r.Stored.Locate(published)
		if verified, err := rules.Verify(ctx, source, stored.At(image.Digest)); err == nil {
			return verified, nil
		}
	}
	if errors.Is(err, trust.ErrUntrusted) {
		state, _ := trust.State(ctx, r.Upstream, signed) // with a wrong one, the next run looks again
		return verified, pending.Mark(err, model.Pending{Image: signed, Signatures: state})
	}
	unread := store.Classify(fault.Advise(fmt.Errorf("%w for %s: %s", errSignatureUnread, rules, err.Error()), fault.New("", nil, err).Next), errSignatureUnread)
	if errors.Is(err, store.ErrRateLimited) {
		unread = store.Classify(unread, store.ErrRateLimited)
	}
	return verified, pending.Mark(unread, pending.Of(err)...)
}

// verifyBundle is verify for a bundle's own image, of which one platform is used.
func (r *resolver) verifyBundle(ctx context.Context, b *model.Bundle) error {
	source, err := ref.Parse(cmp.Or(b.Substitute, b.Source))
	if err != nil || b.SourceDigest == "" {
		return nil //nolint:nilerr // it has no image, and the catalog's signature covers its objects
	}
	if b.Substitute == "" { // earlier releases did not record it
		source = r.Config.Images.Fetched(source)
	}
	return r.verify(ctx, source.At(b.SourceDigest), func() (string, error) {
		root, err := r.Upstream.Manifest(ctx, source)
		if err != nil || !slices.ContainsFunc(root.Manifests, func(child oci.Descriptor) bool { return child.Digest == b.SourceDigest }) {
			return "", err
		}
		return root.Digest, nil
	})
}

// verifyCatalog covers only a catalog in a registry.
func (r *resolver) verifyCatalog(ctx context.Context, digest string) error {
	source, err := r.Config.Upstream()
	if err != nil || source.Image == (ref.Image{}) {
		return err
	}
	if err := r.verify(ctx, source.Image.At(digest), nil); err != nil {
		return fault.List{fault.New(r.Config.Source.Catalog, nil, err)}
	}
	return nil
}

// verifyPublished applies today's rules to all that the last publication has. A fault ends the run, which would otherwise drop the image.
// It does the look-ups side by side, so that those who ask later need not wait.
func (r *resolver) verifyPublished(ctx context.Context, b *model.Bundle) (untrusted *problem) {
	if r.Trust == nil {
		return nil
	}
	problems := []problem{{what: b.Source, use: model.Use{File: "catalog", Field: "image"}}}
	jobs := []func(){func() { problems[0].err = r.verifyBundle(ctx, b) }}
	for n, reference := range b.References {
		problems = append(problems, problem{what: reference.Source.String(), use: firstUse(reference.Uses)})
		jobs = append(jobs, func() { problems[n+1].err = r.verify(ctx, reference.Upstream, nil) })
	}
	parallel.Run(ctx, 8, jobs)
	for _, p := range problems {
		if errors.Is(p.err, errSignatureUnread) {
			r.abort(fault.List{fault.New(p.what, []string{b.Name}, p.err)})
		} else if p.err != nil && untrusted == nil {
			p.missing = isForbidden(p.err)
			untrusted = &p
		}
	}
	return untrusted
}

// untrustedOfHeld says why trust forbids a bundle of a held package, or returns "". An export knows such a bundle only by its name, and so scans it.
func (s *selector) untrustedOfHeld(ctx context.Context, pkg string, published *model.Bundle) string {
	var p *problem
	if s.Receipt == nil {
		p = s.verifyPublished(ctx, published)
	} else if s.Trust != nil && published.ExportHash != s.exportHash(pkg) {
		problems := s.scanUpstream(ctx, s.catalog.Package(pkg).Bundle(published.Name), nil, false).problems
		for _, found := range problems {
			if errors.Is(found.err, errSignatureUnread) {
				s.abort(fault.List{fault.New(found.what, []string{published.Name}, found.err)})
			} else if errors.Is(found.err, trust.ErrUntrusted) {
				p = &found
				s.untrustedListed = append(s.untrustedListed, published.Name)
			}
		}
	}
	if p == nil {
		return ""
	}
	s.addPending(p.err)
	return fmt.Sprintf("it needs %s, and %v", p.what, p.err)
}

// listVerified lists the verifications of what is taken. An import has the other side's, and keeps those of what an export leaves out.
func (r *resolver) listVerified(result *Result) (all []model.Verification) {
	known := r.verified
	if r.Import != nil {
		known = maps.Clone(r.imported.verified)
		for image, earlier := range r.previous.verified {
			if _, isNewer := known[image]; !isNewer && r.Import.IsExport() && r.previous.TrustHash == r.Import.TrustHash {
				known[image] = earlier
			}
		}
	}
	taken := (&model.Publication{Source: model.Source{Catalog: r.sourceName(), Digest: result.Source.Digest}, Packages: result.Packages, Extra: result.Extra}).Upstreams()
	for _, image := range taken {
		if verified, ok := known[image.At(image.Digest)]; ok {
			all = append(all, verified)
		}
	}
	slices.SortFunc(all, func(a, b model.Verification) int { return cmp.Compare(a.Image.String(), b.Image.String()) })
	return slices.Compact(all)
}

func (r *resolver) sourceName() string {
	if r.Import != nil {
		return r.Import.Source.Catalog
	}
	return r.Config.Source.Catalog
}
