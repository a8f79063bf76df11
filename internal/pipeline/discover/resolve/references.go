package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/trust"
)

// lookup is the result for one image or file.
type lookup struct {
	image       *Image
	file        model.File
	upstreamErr error // set where the stored copy is used instead
	err         error
}

const usesStoredCopy = "the mirror's copy is used, because it could not be fetched from upstream: "

// resolveNeeds looks up what a bundle needs. published is the bundle as it was published, or nil.
func (r *resolver) resolveNeeds(ctx context.Context, b *resolved, needs *repoint.Needs, published *model.Bundle) {
	published = cmp.Or(published, &model.Bundle{})
	images, files := make([]lookup, len(needs.Images)), make([]lookup, len(needs.Files))
	fetched := map[ref.Image]ref.Image{}
	for _, reference := range published.References {
		fetched[reference.Source] = reference.Upstream
	}
	var jobs []func()
	for n, need := range needs.Images {
		if !r.Config.Images.Ignores(need.Image) {
			jobs = append(jobs, func() { images[n] = r.lookUpImage(ctx, need, fetched[need.Image]) })
		}
	}
	for n, need := range needs.Files {
		jobs = append(jobs, func() { files[n] = r.lookUpFile(ctx, need, published) })
	}
	parallel.Run(ctx, 8, jobs)
	if ctx.Err() != nil {
		b.problems = append(b.problems, problem{err: ctx.Err()})
		return
	}
	r.refuseOtherImages(needs.Images, images)
	for n, need := range needs.Images {
		r.recordImage(b, need, images[n])
		r.addUnconfirmed(need.Kind, images[n].err)
	}
	for n, need := range needs.Files {
		b.recordFile(need, files[n])
		r.addUnconfirmed(need.Kind, files[n].err)
	}
}

// lookUpImage resolves a need. was is what the published bundle fetched for it, if anything.
func (r *resolver) lookUpImage(ctx context.Context, need repoint.Need, was ref.Image) lookup {
	return r.refuseForbidden(ctx, need.Image, r.lookUpAnywhere(ctx, need, was))
}

func (r *resolver) lookUpAnywhere(ctx context.Context, need repoint.Need, was ref.Image) lookup {
	name := r.Config.Images.Fetched(need.Image)
	locked := name
	if was.Name() == name.Name() && was.Tag == name.Tag && name.Digest == "" { // the lock applies only while the same name is fetched
		locked = was
	}
	if !r.Refresh {
		name = locked
	}
	image, err := r.lookUp(ctx, name)
	// A temporary error must not take away an image that an earlier run confirmed.
	if err != nil && !mayBeDeleted(err) && need.Kind != model.Declared {
		if kept := r.keepCached(locked); kept != nil {
			return lookup{image: kept}
		}
	}
	if err != nil && (mayBeDeleted(err) || need.Kind != model.Declared) {
		if stored := r.findStored(ctx, locked); stored != nil {
			return lookup{image: stored, upstreamErr: err}
		}
	}
	return lookup{image: image, err: err}
}

func (r *resolver) recordImage(b *resolved, need repoint.Need, l lookup) {
	name, fetched := need.Image.String(), r.Config.Images.Fetched(need.Image)
	if r.Config.Images.Ignores(need.Image) {
		b.Unmirrored = append(b.Unmirrored, model.Unmirrored{Source: need.Image})
		b.addFinding(model.Ignored, name, need.Uses, "it matches images.ignore, so it was neither copied nor rewritten", "")
		return
	}
	if fetched != need.Image && l.err != nil {
		l.err = fmt.Errorf("its substitute %s: %w", fetched, l.err)
	}
	if l.err != nil {
		b.recordUnmirrored(model.Unmirrored{Source: need.Image}, name, need.Kind, need.Uses, l.err)
		return
	}
	upstream := fetched
	upstream.Digest = l.image.Upstream.Digest
	b.References = append(b.References, model.Reference{Source: need.Image, Kind: need.Kind, Upstream: upstream, Cache: l.image.Cache,
		Tag: fetched.ImpliedTag(), Digest: l.image.Digest, Unpinned: need.Unpinned, Uses: need.Uses})
	b.images = append(b.images, l.image)
	if fetched != need.Image {
		b.addFinding(model.Substituted, name, need.Uses, "images.substitute replaces it with "+fetched.String(), "")
	}
	if l.upstreamErr != nil {
		b.addFinding(model.RemovedUpstream, name, need.Uses, usesStoredCopy+l.upstreamErr.Error(), "")
	}
	if r.lacksAttestation(l.image) {
		b.addFinding(model.LostAttestation, name, need.Uses, "upstream no longer serves a build attestation that its index lists, "+
			"so it is mirrored under a new index, which upstream's signature of "+upstream.Digest+" does not cover", "")
	} else if l.image.Digest != upstream.Digest {
		b.addFinding(model.Filtered, name, need.Uses, "images.platforms makes it a new index, which upstream's signature of "+upstream.Digest+" does not cover", "")
	}
	b.warnOfForeignLayers(l.image, name, need.Uses)
}

func (b *resolved) warnOfForeignLayers(image *Image, name string, uses []model.Use) {
	if image.Foreign {
		b.addFinding(model.Warning, name, uses, "it has foreign layers, which runtimes fetch from outside URLs", "leave its Windows platforms out with images.platforms")
		b.limit(model.Incomplete)
	}
}

func (b *resolved) recordFile(need repoint.FileNeed, l lookup) {
	name := artifact.Redact(need.URL)
	if l.err != nil {
		b.recordUnmirrored(model.Unmirrored{URL: need.URL}, name, need.Kind, need.Uses, l.err)
		return
	}
	b.Downloads = append(b.Downloads, model.Download{File: l.file, Kind: need.Kind, Uses: need.Uses})
	if !l.file.IsCached() {
		b.files = append(b.files, l.file)
	}
	if l.file.NeedsLogin {
		b.addFinding(model.Warning, artifact.Redact(l.file.CacheURL), need.Uses, "the cache serves it only with credentials, and an operator cannot log in",
			"allow anonymous reads of that repository and run with --refresh, or set files.copy to true")
		b.limit(model.Incomplete)
	}
	if l.upstreamErr != nil {
		b.addFinding(model.RemovedUpstream, name, need.Uses, usesStoredCopy+l.upstreamErr.Error(), "")
	}
}

// recordUnmirrored records what could not be had: as a problem if it is declared, else as a finding.
func (b *resolved) recordUnmirrored(unmirrored model.Unmirrored, what string, kind model.Kind, uses []model.Use, err error) {
	if kind == model.Declared || kind == model.Found && (isForbidden(err) || errors.Is(err, errSignatureUnread)) {
		b.problems = append(b.problems, problem{what: what, use: firstUse(uses), err: err, missing: isMissing(err) || isForbidden(err)})
		return
	}
	next := ""
	if adviser, ok := errors.AsType[fault.Adviser](err); ok {
		next = adviser.Advice()
	}
	unmirrored.Retry = errors.Is(err, store.ErrUnconfirmed)
	switch notFound := errors.Is(err, store.ErrNotFound); {
	case errors.Is(err, trust.ErrUntrusted):
		b.addFinding(model.Untrusted, what, uses, "it was not mirrored, since "+err.Error(), next)
	case errors.Is(err, errBlocked):
		b.addFinding(model.BlockedImage, what, uses, "it matches block.images, so it was not mirrored", "if the operator needs it, name a replacement under images.substitute")
	case notFound && unmirrored.URL != "": // a release's files may come after its bundle
		unmirrored.Retry = true
		b.addNotFound(model.Unconfirmed, what, uses, err, "the file was not found upstream: "+err.Error(), "if the operator needs it, name the right one in the package's entry")
	case notFound && kind == model.FromRecipe: // a setting that needed it has a warning of its own
		b.addNotFound(model.NotFound, what, uses, err, "expected operand image not found upstream", "")
	case notFound && kind == model.Partial:
		b.addNotFound(model.NotRewritten, what, uses, err, "the image that these fields name together was not found upstream, so they were not rewritten", "list the image in the package's entry, and set it in your resource")
	case notFound && !unmirrored.Retry:
		b.addFinding(model.NotFound, what, uses, "the image was not found upstream, so the value was not rewritten", "")
	case errors.Is(err, store.ErrNotAllowed):
		unmirrored.Retry = true
		b.addFinding(model.PrivateHost, what, uses, err.Error(), next)
	default:
		unmirrored.Retry = true
		b.addFinding(model.Unconfirmed, what, uses, err.Error(), next)
	}
	b.Unmirrored = append(b.Unmirrored, unmirrored)
}

// addUnconfirmed makes a failed look-up pending, unless upstream said that there is no such thing. That waits for a change.
func (r *resolver) addUnconfirmed(kind model.Kind, err error) {
	isAbsent := errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrUnconfirmed)
	if kind != model.Declared && !isAbsent {
		r.addPending(err)
	}
}

// hasNewlyAvailable looks again for what a published bundle left unmirrored.
func (r *resolver) hasNewlyAvailable(ctx context.Context, published *model.Bundle) bool {
	return slices.ContainsFunc(published.Unmirrored, func(u model.Unmirrored) bool {
		var err error
		switch {
		case u.URL != "":
			err = r.lookUpFile(ctx, repoint.FileNeed{URL: u.URL, Kind: model.Found}, &model.Bundle{}).err
		case r.Config.Images.Ignores(u.Source):
			return false
		case u.Listing != "":
			tags, err := r.listTags(ctx, u.Source)
			r.addUnconfirmed(model.Embedded, err)
			return err == nil && listingOf(tags) != u.Listing
		default:
			var l lookup
			l.image, l.err = r.lookUp(ctx, r.Config.Images.Fetched(u.Source))
			err = r.refuseForbidden(ctx, u.Source, l).err
		}
		r.addUnconfirmed(model.Found, err)
		return err == nil
	})
}

// resolveExtra resolves images.extra, as if one bundle declared them.
func (r *resolver) resolveExtra(ctx context.Context) *resolved {
	b := &resolved{Bundle: &model.Bundle{}, label: "images.extra"}
	ctx = logging.With(ctx, "bundle", b.label)
	var needs repoint.Needs
	for _, text := range slices.Sorted(slices.Values(r.Config.Images.Extra)) {
		named, _ := ref.Parse(text) // the config is valid
		if !slices.ContainsFunc(needs.Images, func(need repoint.Need) bool { return need.Image == named }) {
			use := model.Use{File: "config", Field: "images.extra", Before: text}
			needs.Images = append(needs.Images, repoint.Need{Image: named, Kind: model.Declared, Unpinned: named.Digest == "", Uses: []model.Use{use}})
		}
	}
	if r.Import != nil {
		r.importExtra(ctx, b, &needs)
	} else {
		r.resolveNeeds(ctx, b, &needs, &model.Bundle{References: r.previous.Extra})
	}
	b.log(ctx)
	return b
}
