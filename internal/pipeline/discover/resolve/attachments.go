package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/trust"
)

// Limits on one image's attachments, its platforms' included.
const (
	maxAttachments     = 1024
	maxAttachmentDepth = 2 // such as an SBOM, and its signature
)

// Attachment is a signature, an attestation or an SBOM to carry. It goes where its image goes.
type Attachment struct {
	model.Attachment // with no Path
	Of               *Image
	From             ref.Image // zero if the mirror has it
	Layers           []string
}

// attachmentSearch is the work on one image.
type attachmentSearch struct {
	*resolver
	image *Image

	found    []Attachment
	problems []error
}

// addAttachments asks upstream once for each image, and again only under Refresh or for what is lost.
func (r *resolver) addAttachments(ctx context.Context, result *Result) {
	if r.Import == nil && (!r.Config.Images.Attachments || r.Preview) {
		return
	}
	images := map[ref.Image]*Image{}
	for _, image := range result.Images {
		if key := image.Upstream.At(image.Digest); !image.IsCached() && (images[key] == nil || images[key].Reused) {
			images[key] = image
		}
	}
	isNeeded := map[ref.Image]bool{}
	for reference := range (&model.Publication{Packages: result.Packages, Extra: result.Extra}).References() {
		isNeeded[reference.Upstream.At(reference.Digest)] = isNeeded[reference.Upstream.At(reference.Digest)] || reference.Kind != model.Embedded
	}
	names := slices.SortedFunc(maps.Keys(images), func(a, b ref.Image) int { return cmp.Compare(a.String(), b.String()) })
	searches := model.Convert(names, func(name ref.Image) *attachmentSearch { return &attachmentSearch{resolver: r, image: images[name]} })
	parallel.Each(ctx, r.Config.Network.Concurrency, searches, func(s *attachmentSearch) { s.run(ctx) })
	for n, s := range searches {
		result.Attachments = append(result.Attachments, s.found...)
		for _, err := range s.problems {
			if isNeeded[names[n]] && errors.Is(err, store.ErrUnavailable) || fault.IsLocal(err) { // a cluster may demand them
				r.abort(fault.List{fault.New(names[n].String(), nil, fmt.Errorf("reading its attachments: %w", err))})
			}
			r.addPending(err)
		}
		if len(s.problems) > 0 {
			failure := fault.New("", nil, s.problems[0])
			result.Findings = append(result.Findings, model.Finding{Kind: model.NotAttached, Value: names[n].String(),
				Why: "not all of its signatures, attestations and SBOMs were copied: " + failure.Cause, Next: failure.Next})
		}
	}
}

func (s *attachmentSearch) run(ctx context.Context) {
	name := s.image.Upstream.At(s.image.Digest)
	var kept []model.Attachment
	published, isPublished := s.previous.find(name, s.image.Digest)
	if isPublished && s.Stored != nil && s.Stored.IsInPlace(published) {
		kept = model.AttachedTo(s.image.Image, s.previous.attachments[published.Path])
	}
	count := len(kept)
	kept = slices.DeleteFunc(kept, func(a model.Attachment) bool { return s.Stored.IsLost(a.Image()) })
	wasIncomplete := slices.ContainsFunc(s.previous.Findings, func(f model.Finding) bool { return f.Kind == model.NotAttached && f.Value == name.String() })
	switch {
	case s.Import != nil:
		s.takeImported(ctx)
	case !s.image.Reused || !s.previous.WithAttachments || wasIncomplete || len(kept) < count:
		s.lookUpAll(ctx)
	}
	for _, a := range kept { // what the mirror holds survives its removal upstream
		a.Path = ""
		n := slices.IndexFunc(s.found, func(found Attachment) bool {
			return found.Subject == a.Subject && found.Kind == a.Kind && found.Digest == a.Digest
		})
		if n < 0 {
			s.found = append(s.found, Attachment{Attachment: a, Of: s.image})
		} else if !s.Refresh {
			s.found[n].From = ref.Image{}
		}
	}
}

func (s *attachmentSearch) lookUpAll(ctx context.Context) {
	repo, subjects := s.image.Upstream, s.image.Digests()
	if s.image.Digest != repo.Digest { // a filtered index is ours
		subjects = s.image.Children
	}
	var mu sync.Mutex
	for depth := 0; depth < maxAttachmentDepth && len(subjects) > 0; depth++ {
		var next []string
		parallel.Each(ctx, 4, subjects, func(subject string) {
			found, err := s.lookUp(ctx, repo.At(subject))
			mu.Lock()
			defer mu.Unlock()
			if len(s.found)+len(found) > maxAttachments {
				found, err = nil, errTooManyAttachments()
			}
			if err != nil {
				s.problems = append(s.problems, err)
			}
			for _, a := range found {
				s.found = append(s.found, a)
				if a.Kind == model.SBOM || a.Kind == model.Referrer { // nobody signs a signature
					next = append(next, a.Digest)
				}
			}
		})
		subjects = next
	}
	slices.SortFunc(s.problems, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
}

func errTooManyAttachments() error {
	return oci.Invalid(oci.ReportUpstream, "there are more than the limit of %d", maxAttachments)
}

// lookUp returns what it could read of one manifest's attachments, and the first error.
func (s *attachmentSearch) lookUp(ctx context.Context, subject ref.Image) (found []Attachment, first error) {
	take := func(kind model.AttachmentKind, name ref.Image) {
		manifest, err := s.Upstream.Manifest(ctx, name)
		if errors.Is(err, store.ErrNotFound) || err == nil && kind == model.Referrer && (manifest.Subject == nil || manifest.Subject.Digest != subject.Digest) {
			return
		}
		var tree *Image
		if err == nil {
			tree, err = readTree(ctx, manifest, func(ctx context.Context, child oci.Descriptor) (*oci.Manifest, error) {
				return s.Upstream.Manifest(ctx, subject.At(child.Digest))
			}, s.Blobs)
		}
		if err == nil && kind == model.Referrer && trust.IsBundle(manifest) {
			kind = model.SigstoreBundle
		}
		if err == nil {
			err = s.take(&found, model.Attachment{Subject: subject.Digest, Kind: kind, Digest: tree.Digest, Children: tree.Children}, subject.At(tree.Digest), tree.Layers)
		}
		first = cmp.Or(first, err)
	}
	for _, kind := range []model.AttachmentKind{model.Signatures, model.Attestations, model.SBOM} {
		take(kind, subject.Tagged(model.Attachment{Subject: subject.Digest, Kind: kind}.Tag()))
	}
	referrers, err := s.Upstream.Referrers(ctx, subject)
	if len(referrers) > maxAttachments {
		return found, errTooManyAttachments()
	}
	for _, referrer := range referrers {
		take(model.Referrer, subject.At(referrer.Digest))
	}
	return found, cmp.Or(first, err)
}

// take adds an attachment, unless an earlier plan of this run could not copy it.
func (s *attachmentSearch) take(found *[]Attachment, a model.Attachment, from ref.Image, layers []string) error {
	if failure, failed := s.Failed[late.Subject{Image: from}]; failed {
		return failure.Err()
	}
	*found = append(*found, Attachment{a, s.image, from, layers})
	return nil
}

func (s *attachmentSearch) takeImported(ctx context.Context) {
	imported, isImported := s.imported.find(s.image.Upstream, s.image.Digest)
	if !isImported {
		return
	}
	for _, a := range model.AttachedTo(s.image.Image, s.imported.attachments[imported.Path]) {
		from := s.Import.locate(a.Path, s.image.Upstream).At(a.Digest)
		tree, err := s.readImported(ctx, s.Upstream, from, true)
		if err == nil {
			a.Path = ""
			err = s.take(&s.found, a, from, tree.Layers)
		}
		if err != nil {
			s.problems = append(s.problems, err)
		}
	}
	name := s.image.Upstream.At(s.image.Digest).String()
	for _, f := range s.Import.Findings {
		if f.Kind == model.NotAttached && f.Value == name {
			s.problems = append(s.problems, fault.Advise(errors.New("the other side could not get them"), f.Next))
		}
	}
}
