package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/refs/inspect"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/refs/scan"
)

const (
	maxInVain = 50 // look-ups for one image
	batchSize = 8  // fixed, so that where the search stops does not depend on timing
	listFrom  = 3  // tags of one repository, from which on one listing is cheaper than a look-up of each
)

// answer is what upstream has of a candidate.
type answer struct {
	model.Candidate
	images []embeddedImage
	inVain int

	// These are for a repository.
	tags       []string
	listErr    error
	isComplete bool
}

type embeddedImage struct {
	name    ref.Image
	guessed bool
	lookup
}

func (a answer) isMirrored() bool {
	return slices.ContainsFunc(a.images, func(image embeddedImage) bool { return image.image != nil })
}

// confirm asks upstream about the candidates, the surest first, records the answers, and returns those that are mirrored.
func (s *search) confirm(ctx context.Context, candidates []model.Candidate) (mirrored []model.Candidate) {
	perRepository := map[string]int{}
	for _, c := range candidates {
		perRepository[c.Image.Name()]++
	}
	var answers []*answer
	for inVain := 0; len(answers) < len(candidates) && inVain < maxInVain; {
		batch := model.Convert(candidates[len(answers):min(len(answers)+batchSize, len(candidates))], func(c model.Candidate) *answer { return &answer{Candidate: c} })
		parallel.Each(ctx, batchSize, batch, func(a *answer) { s.ask(ctx, a, perRepository[a.Image.Name()] >= listFrom) })
		for _, a := range batch {
			inVain += a.inVain
		}
		answers = append(answers, batch...)
	}
	hasSome := map[string]bool{}
	for _, a := range answers {
		if a.isMirrored() {
			hasSome[a.Image.Name()], mirrored = true, append(mirrored, a.Candidate)
		}
	}
	for _, a := range answers {
		s.record(ctx, a, hasSome[a.Image.Name()])
	}
	if left := len(candidates) - len(answers); left > 0 {
		s.b.addFinding(model.NotInspected, s.container.Image.String(), nil,
			fmt.Sprintf("%d more names in it were not looked up, since %d had proved not to be images", left, maxInVain), listByHand)
	}
	return mirrored
}

func (s *search) ask(ctx context.Context, a *answer, hasSiblings bool) {
	switch {
	case a.Form == model.NamePart:
	case a.Form == model.RepositoryName && !s.Config.Images.Ignores(a.Image):
		s.askRepository(ctx, a)
	case hasSiblings && s.isUnlisted(ctx, a.Image):
		a.images = []embeddedImage{{name: a.Image, lookup: lookup{err: store.ErrNotFound}}}
	default:
		s.lookUpEmbedded(ctx, a, a.Image, a.Guessed)
	}
}

func (s *search) lookUpEmbedded(ctx context.Context, a *answer, name ref.Image, guessed bool) {
	var l lookup
	if !s.Config.Images.Ignores(name) {
		l = s.lookUpImage(ctx, repoint.Need{Image: name, Kind: model.Embedded}, s.publishedAs(name))
	}
	if l.image != nil {
		if err := s.failureOf(l.image); err != nil {
			l = lookup{err: fmt.Errorf("it could not be copied: %w", err)}
		}
	} else if l.err != nil {
		a.inVain++
	}
	a.images = append(a.images, embeddedImage{name, guessed, l})
}

// publishedAs is what the published bundle fetched for a name, if anything.
func (s *search) publishedAs(name ref.Image) ref.Image {
	for _, reference := range s.b.published.References {
		if reference.Source == name {
			return reference.Upstream
		}
	}
	return ref.Image{}
}

// isUnlisted says whether the repository's list of tags spares a look-up.
func (s *search) isUnlisted(ctx context.Context, name ref.Image) bool {
	if name.Digest != "" || s.Config.Images.Ignores(name) || s.Config.Images.Fetched(name) != name || s.publishedAs(name) != (ref.Image{}) || s.isThroughCache(name) {
		return false
	}
	tags, err := s.listTags(ctx, name)
	return err == nil && len(tags) > 0 && !slices.Contains(tags, name.ImpliedTag())
}

func (r *resolver) listTags(ctx context.Context, name ref.Image) ([]string, error) {
	repo := r.Config.Images.Fetched(name.Tagged("")).Tagged("")
	tags, err := r.listings.Do(ctx, repo.Name(), func() ([]string, error) {
		tags, err := r.Upstream.Tags(ctx, repo)
		if err == nil && len(tags) == 0 { // some registries answer so for a repository that does not exist
			err = store.Classify(fmt.Errorf("%s has no tags", repo.Name()), store.ErrNotFound)
		}
		return slices.Sorted(slices.Values(tags)), err
	})
	return tags, r.abortIfLocal(err)
}

func listingOf(tags []string) string { return ref.Digest([]byte(strings.Join(tags, " "))) }

// askRepository finds the versions that the operator joins a repository with.
func (s *search) askRepository(ctx context.Context, a *answer) {
	for _, near := range a.Tags {
		if name, _ := inspect.WithVersion(a.Candidate, near); name.Digest != "" {
			s.lookUpEmbedded(ctx, a, name, a.Guessed)
		}
	}
	if a.isMirrored() {
		a.isComplete = true
		return
	}
	linked := slices.Concat(s.inspection.Linked, inspect.EnvVersions(s.container.Env))
	if a.File == "" { // the operator's own version says nothing of another project's image that only a recipe names
		linked = nil
	}
	a.tags, a.listErr = s.listTags(ctx, a.Image)
	likeliest := slices.Concat(a.Tags, linked, s.inspection.Versions)
	var probed []string
	switch {
	case errors.Is(a.listErr, errors.ErrUnsupported):
		found, inVain := s.probeTags(ctx, a, likeliest)
		a.tags, a.listErr, a.inVain = slices.Concat(found, []string{unlisted}), nil, a.inVain+inVain
	case s.isThroughCache(a.Image) && (a.listErr == nil || errors.Is(a.listErr, store.ErrNotFound) && !a.Weak):
		probed, _ = s.probeTags(ctx, a, likeliest)
		if len(probed) > 0 {
			probed, a.listErr = append(probed, unlisted), nil
		}
	}
	choice := inspect.Choose(a.Candidate, linked, s.inspection.Versions, s.inspection.Patterns, slices.Concat(a.tags, probed, s.publishedTags(a.Image)))
	if len(choice.Images) == 0 {
		a.inVain++
	}
	if !choice.IsComplete && len(s.declared(a.Candidate)) > 0 {
		return
	}
	a.isComplete = choice.IsComplete
	for _, name := range choice.Images {
		s.lookUpEmbedded(ctx, a, name, a.Guessed || choice.Guessed)
	}
}

// unlisted stands for the tags that were not probed, so that latest does not pass for the only one.
const unlisted = "unlisted"

// probeTags tries the likeliest versions, at a registry that lists no tags or only some.
func (s *search) probeTags(ctx context.Context, a *answer, versions []string) (tags []string, inVain int) {
	for _, version := range append(versions[:min(len(versions), batchSize)], "latest") {
		name, _ := inspect.WithVersion(a.Candidate, version)
		if _, err := s.Upstream.Resolve(ctx, s.Config.Images.Fetched(name)); err == nil {
			tags = append(tags, name.Tag)
		} else {
			inVain++
		}
	}
	return tags, inVain
}

// publishedTags keeps a choice from being lost to an outage, or to upstream deleting a tag that the mirror has.
func (s *search) publishedTags(repo ref.Image) (tags []string) {
	for _, reference := range s.b.published.References {
		if reference.Kind == model.Embedded && reference.Source.Name() == repo.Name() && reference.Source.Tag != "" {
			tags = append(tags, reference.Source.Tag)
		}
	}
	return tags
}

// declared lists the tags that the bundle or the config declares of a candidate's repository, or below its start.
func (s *search) declared(c model.Candidate) (names []ref.Image) {
	for _, r := range s.b.References {
		isIt := c.Form == model.RepositoryName && r.Source.Name() == c.Image.Name()
		isBelow := c.Form == model.NamePart && strings.HasPrefix(r.Source.Name(), fixedStart(c)) && r.Source != s.container.Image
		if r.Kind == model.Declared && r.Source.Tag != "" && (isIt || isBelow) {
			names = append(names, r.Source)
		}
	}
	return names
}

// isNoImage says whether a failed look-up shows that a weak candidate was something else. A proxy's refusal of a registry does not.
func isNoImage(c model.Candidate, err error) bool {
	classes := []error{store.ErrNotFound, store.ErrDenied, store.ErrNoAccess}
	return c.Weak && err != nil && !isForbidden(err) && !errors.Is(err, errSignatureUnread) && (!scan.IsRegistry(c.Image.Name()) || slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) }))
}

func (s *search) use(c model.Candidate, guessed bool) model.Use {
	use := model.Use{Image: s.container.Image.String(), File: "/" + c.File, Field: c.Field, Before: c.Text, Override: c.Override, Guessed: guessed}
	switch c.File {
	case "": // Field is who expects it
		use.File, use.Field = c.Field, ""
	case inspect.InEnv:
		use.File, use.Override = c.File, c.Variable
	}
	return use
}

// record adds an answer to the bundle. hasSome means that the repository has a mirrored image.
func (s *search) record(ctx context.Context, a *answer, hasSome bool) {
	for _, image := range a.images {
		if isNoImage(a.Candidate, image.err) && !errors.Is(image.err, store.ErrUnconfirmed) {
			logging.From(ctx).Debug("reference left", "reference", a.Text, "reason", image.err, "file", a.File, "field", a.Field)
		} else {
			s.recordEmbedded(image, s.use(a.Candidate, image.guessed), hasSome || a.Weak || a.Form == model.RepositoryName && image.name.Digest != "")
		}
	}
	uses := []model.Use{s.use(a.Candidate, true)}
	if len(a.Others) > 0 && a.isMirrored() {
		s.b.addFinding(model.OtherVersions, a.Image.Name(), uses, "the operator also knows these tags, which are not mirrored: "+strings.Join(a.Others, ", "),
			"if your resources ask for one, list it under the package's images")
	}
	if a.Form == model.WholeName || a.isComplete || a.Form == model.RepositoryName && s.Config.Images.Ignores(a.Image) {
		return
	}
	declared := s.declared(a.Candidate)
	for _, name := range declared {
		s.recordEmbedded(embeddedImage{name: name}, uses[0], true)
	}
	switch {
	case len(declared) > 0:
	case a.Form == model.NamePart:
		s.b.addFinding(model.EmbeddedMissing, a.Text, uses, "the operator's image holds this part of a name, and the rest could not be found", listByHand)
	case isNoImage(a.Candidate, a.listErr) && !a.isMirrored():
		logging.From(ctx).Debug("reference left", "reference", a.Text, "reason", a.listErr, "file", a.File, "field", a.Field)
	default:
		s.recordUnknownTag(a, uses)
	}
}

func (s *search) recordUnknownTag(a *answer, uses []model.Use) {
	left := model.Unmirrored{Source: a.Image, Listing: listingOf(a.tags)}
	if slices.ContainsFunc(s.b.Unmirrored, func(u model.Unmirrored) bool { return u.Source == left.Source }) {
		return
	}
	s.addUnconfirmed(model.Embedded, a.listErr)
	if a.listErr != nil && !errors.Is(a.listErr, store.ErrNotFound) {
		s.b.recordUnmirrored(left, a.Image.Name(), model.Embedded, uses, a.listErr)
		return
	}
	why := "the operator runs an image of this repository, but its tag could not be found"
	if a.listErr != nil {
		why = "the operator's image names this repository, which was not found upstream"
	} else if a.isMirrored() {
		why += "; the likeliest are mirrored"
	}
	s.b.Unmirrored = append(s.b.Unmirrored, left)
	s.b.addNotFound(model.EmbeddedMissing, a.Image.Name(), uses, a.listErr, why, "find the tag in the operator's documentation or in a pod, and list the image under the package's images")
}

// addEmbeddedUse adds a use to the bundle's reference to an image, and says whether it has one.
func (b *resolved) addEmbeddedUse(name ref.Image, use model.Use) bool {
	n := slices.IndexFunc(b.References, func(r model.Reference) bool { return r.Source == name })
	if n < 0 {
		return false
	}
	known := &b.References[n]
	known.Unpinned = known.Unpinned || name.Digest == ""
	if !slices.Contains(known.Uses, use) {
		known.Uses = append(slices.Clip(known.Uses), use)
	}
	return true
}

// recordEmbedded adds one image. With isOptional, it is no loss if upstream has no such image.
func (s *search) recordEmbedded(image embeddedImage, use model.Use, isOptional bool) {
	b, uses := s.b, []model.Use{use}
	if b.addEmbeddedUse(image.name, use) || slices.ContainsFunc(b.Unmirrored, func(u model.Unmirrored) bool { return u.Source == image.name }) {
		return
	}
	s.addUnconfirmed(model.Embedded, image.err)
	if !errors.Is(image.err, store.ErrNotFound) || errors.Is(image.err, store.ErrUnconfirmed) && !isOptional {
		s.recordImage(b, repoint.Need{Image: image.name, Kind: model.Embedded, Unpinned: image.name.Digest == "", Uses: uses}, image.lookup)
		return
	}
	b.Unmirrored = append(b.Unmirrored, model.Unmirrored{Source: image.name})
	if isOptional {
		b.addNotFound(model.NotFound, image.name.String(), uses, image.err, "the operator's image holds this name, but it was not found upstream", "")
	} else {
		b.addFinding(model.EmbeddedMissing, image.name.String(), uses, "the operator's image names it, but it was not found upstream",
			"if the operator needs it, name a replacement under images.substitute")
	}
}
