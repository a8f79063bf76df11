package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/transport"
)

// outcome is what became of one bundle, or of images.extra.
type outcome struct {
	*model.Bundle
	label  string   // its name in a failure
	images []*image // of its References
	files  []model.File
	gaps   []gap
}

// gap is a declared image or file that could not be had.
type gap struct {
	what    string
	use     model.Use
	err     error
	missing bool // else a fault of the run, which no onMissing forgives
}

func (o *outcome) isWhole() bool { return len(o.gaps) == 0 }

func (o *outcome) note(kind model.FindingKind, value string, uses []model.Use, why, next string) {
	finding := model.Finding{Kind: kind, Bundle: o.Name, Value: value, Why: why, Next: next}
	if len(uses) > 0 {
		finding.File, finding.Field = uses[0].File, uses[0].Field
	}
	o.Findings = append(o.Findings, finding)
}

// noteOnce is for a bundle that is carried from run to run with its findings.
func (o *outcome) noteOnce(kind model.FindingKind, value, why, next string) {
	if !slices.ContainsFunc(o.Findings, func(f model.Finding) bool { return f.Kind == kind && f.Value == value }) {
		o.note(kind, value, nil, why, next)
	}
}

// answer is upstream's, or the mirror's, word on one need.
type answer struct {
	image *image
	file  model.File
	gone  error // why upstream did not have what the mirror still has
	err   error
}

// resolve settles a bundle's needs. last is the bundle as it was published, or nil.
func (r *run) resolve(ctx context.Context, o *outcome, needs *repoint.Needs, last *model.Bundle) {
	if last == nil {
		last = &model.Bundle{}
	}
	answers := make([]answer, len(needs.Images)+len(needs.Files))
	var asks []func()
	for n, need := range needs.Images {
		if !r.Config.Images.Ignores(need.Image) {
			asks = append(asks, func() { answers[n] = r.askImage(ctx, need, last) })
		}
	}
	for n, need := range needs.Files {
		asks = append(asks, func() { answers[len(needs.Images)+n] = r.askFile(ctx, need, last) })
	}
	parallel.Run(ctx, 8, asks)
	if ctx.Err() != nil {
		o.gaps = append(o.gaps, gap{err: ctx.Err()})
		return
	}
	for n, need := range needs.Images {
		r.recordImage(o, need, answers[n])
	}
	for n, need := range needs.Files {
		recordFile(o, need, answers[len(needs.Images)+n])
	}
}

func (r *run) askImage(ctx context.Context, need repoint.Need, last *model.Bundle) answer {
	target := r.Config.Images.Route(need.Image)
	locked := target
	if n := slices.IndexFunc(last.References, func(known model.Reference) bool { return known.Source == need.Image }); n >= 0 {
		// The lock holds only while the same name is fetched.
		if was := last.References[n].Upstream; was.Name() == target.Name() && was.Tag == target.Tag && target.Digest == "" {
			locked = was
		}
	}
	if !r.Refresh {
		target = locked
	}
	found, err := r.lookUp(ctx, target)
	// A passing fault must not take away an image that an earlier run confirmed.
	if err != nil && (mayBeGone(err) || need.Kind != model.Declared) {
		if kept := r.salvage(ctx, locked); kept != nil {
			return answer{image: kept, gone: err}
		}
	}
	return answer{image: found, err: err}
}

func (r *run) recordImage(o *outcome, need repoint.Need, a answer) {
	name, target := need.Image.String(), r.Config.Images.Route(need.Image)
	if r.Config.Images.Ignores(need.Image) {
		o.Unmirrored = append(o.Unmirrored, model.Unmirrored{Source: need.Image})
		o.note(model.Ignored, name, need.Uses, "images.ignore covers it, so it is neither copied nor repointed", "")
		return
	}
	if target != need.Image && a.err != nil {
		a.err = fmt.Errorf("its substitute %s: %w", target, a.err)
	}
	if a.err != nil {
		o.leave(model.Unmirrored{Source: need.Image}, name, need.Kind, need.Uses, a.err)
		return
	}
	reference := a.image.reference(need.Image, target)
	reference.Kind, reference.Unpinned, reference.Uses = need.Kind, need.Unpinned, need.Uses
	o.References, o.images = append(o.References, reference), append(o.images, a.image)
	if target != need.Image {
		o.note(model.Substituted, name, need.Uses, "images.substitute takes "+target.String()+" in its place", "")
	}
	if a.gone != nil {
		o.note(model.RemovedUpstream, name, need.Uses, "the mirror's copy is used, since upstream did not give it: "+a.gone.Error(), "")
	}
	if a.image.Digest != a.image.upstream {
		o.note(model.Filtered, name, need.Uses, "images.platforms makes it a new index, which upstream's signature of "+a.image.upstream+" does not cover", "")
	}
	if a.image.Foreign {
		o.note(model.Warning, name, need.Uses, "it has foreign layers, which runtimes fetch from outside URLs", "leave its Windows platforms out with images.platforms")
	}
}

func recordFile(o *outcome, need repoint.FileNeed, a answer) {
	if a.err != nil {
		o.leave(model.Unmirrored{URL: need.URL}, redact(need.URL), need.Kind, need.Uses, a.err)
		return
	}
	o.Downloads, o.files = append(o.Downloads, model.Download{File: a.file, Kind: need.Kind, Uses: need.Uses}), append(o.files, a.file)
	if a.gone != nil {
		o.note(model.RemovedUpstream, redact(need.URL), need.Uses, "the mirror's copy is used, since upstream did not give it: "+a.gone.Error(), "")
	}
}

// leave judges something that could not be had: a gap if it is declared, else a finding.
func (o *outcome) leave(left model.Unmirrored, what string, kind model.Kind, uses []model.Use, err error) {
	if kind == model.Declared {
		g := gap{what: what, err: err, missing: isMissing(err)}
		if len(uses) > 0 {
			g.use = uses[0]
		}
		o.gaps = append(o.gaps, g)
		return
	}
	next := ""
	if adviser, ok := errors.AsType[fault.Adviser](err); ok {
		next = adviser.Advice()
	}
	switch notFound := transport.KindOf(err) == transport.NotFound; {
	case notFound && left.URL != "": // a release's files may come after its bundle
		left.Retry = true
		o.note(model.Unconfirmed, what, uses, "upstream does not have it: "+err.Error(), "if the operator needs it, name the right one in the package's entry")
	case notFound && kind == model.FromRecipe: // a setting that needed it has a warning of its own
		o.note(model.NotFound, what, uses, "the recipe guessed at it, and upstream has no such image", "")
	case notFound && kind == model.Partial:
		o.note(model.NotRewritten, what, uses, "upstream has no image of the name that the parts make, so they are left alone", "list the image in the package's entry, and set it in your resource")
	case notFound:
		o.note(model.NotFound, what, uses, "upstream has no such image, so it is left alone", "")
	case transport.KindOf(err) == transport.NotAllowed:
		left.Retry = true
		o.note(model.PrivateHost, what, uses, err.Error(), next)
	default:
		left.Retry = true
		o.note(model.Unconfirmed, what, uses, err.Error(), next)
	}
	o.Unmirrored = append(o.Unmirrored, left)
}

// isConfirmed asks again about what a published bundle left unconfirmed.
func (r *run) isConfirmed(ctx context.Context, left model.Unmirrored) bool {
	if !left.Retry {
		return false
	}
	if left.URL != "" {
		return r.askFile(ctx, repoint.FileNeed{URL: left.URL, Kind: model.Found}, &model.Bundle{}).err == nil
	}
	_, err := r.lookUp(ctx, r.Config.Images.Route(left.Source))
	return err == nil
}

// extra resolves images.extra, as if one bundle declared them.
func (r *run) extra(ctx context.Context) *outcome {
	o := &outcome{Bundle: &model.Bundle{}, label: "images.extra"}
	var needs repoint.Needs
	for _, text := range slices.Sorted(slices.Values(r.Config.Images.Extra)) {
		named, _ := ref.Parse(text) // the config is valid
		if !slices.ContainsFunc(needs.Images, func(need repoint.Need) bool { return need.Image == named }) {
			use := model.Use{File: "config", Field: "images.extra", Before: text}
			needs.Images = append(needs.Images, repoint.Need{Image: named, Kind: model.Declared, Unpinned: named.Digest == "", Uses: []model.Use{use}})
		}
	}
	r.resolve(ctx, o, &needs, &model.Bundle{References: r.past.Extra})
	return o
}
