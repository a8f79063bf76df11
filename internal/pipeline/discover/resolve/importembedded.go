package resolve

import (
	"context"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// takeEmbedded decides with this side's settings which names in the operator's images count, and takes upstream's answers from the record.
func (i importer) takeEmbedded(ctx context.Context, operator *repoint.Operator) {
	b := i.b
	b.Inspected = i.record.Inspected
	i.takeFindings(func(f model.Finding) bool { return f.Kind == model.NotInspected })
	for _, container := range operator.Containers {
		s := search{i.resolver, b, operator, container, &model.Inspection{}}
		if image := b.imageOf(container); image != nil && i.inspector.known(image.Digest) != nil {
			s.inspection = i.inspector.known(image.Digest)
		}
		var mirrored []model.Candidate
		for _, c := range s.candidates(ctx) {
			if i.takeCandidate(ctx, c, s.use(c, false)) {
				mirrored = append(mirrored, c)
			}
		}
		s.overrideEnv(mirrored)
	}
	// The other side's config may list a repository whose version comes from the operator's image.
	i.takeUses(ctx, func(use model.Use) bool { return use.File == "config" })
	b.completeRepositories()
	slices.SortFunc(b.References, func(a, b model.Reference) int { return strings.Compare(a.Source.String(), b.Source.String()) })
}

// takeCandidate says whether it is mirrored.
func (i importer) takeCandidate(ctx context.Context, c model.Candidate, use model.Use) bool {
	isMirrored := i.takeUses(ctx, func(given model.Use) bool {
		given.Guessed = false
		return given == use
	})
	isIts := func(name ref.Image) bool {
		return name == c.Image || c.Form == model.RepositoryName && name.Name() == c.Image.Name()
	}
	isAnswered := isMirrored
	for _, left := range i.record.Unmirrored {
		if left.URL == "" && isIts(left.Source) {
			isAnswered = true
			if !slices.Contains(i.b.Unmirrored, left) {
				i.b.Unmirrored = append(i.b.Unmirrored, left)
			}
		}
	}
	i.takeFindings(func(f model.Finding) bool {
		name, _ := ref.Parse(f.Value)
		return isOfLookUp(f) && (f.Value == c.Text || c.Form != model.NamePart && (isIts(name) || f.Value == c.Image.Name() && f.File == use.File))
	})
	wasAsked := c.File != "" && !slices.Contains(i.record.Overridden, c.Text)
	if isAnswered || wasAsked {
		return isMirrored
	}
	if given, ok := i.findReference(c.Image); ok && c.Form == model.WholeName {
		i.takeUse(ctx, c.Image, given, use)
		return true
	}
	i.b.addFinding(model.EmbeddedMissing, c.Text, []model.Use{use}, "the operator's image names it, but it was not looked up, since the other side gives the operator other settings",
		"give the package the same env and args on both sides, or list the image under the package's images there")
	return false
}

// takeUses takes the record's references by those of their uses in an image that match, and says whether there were any.
func (i importer) takeUses(ctx context.Context, matches func(model.Use) bool) (found bool) {
	for _, given := range i.record.References {
		for _, use := range given.Uses {
			use.After = ""
			if use.IsEmbedded() && matches(use) {
				i.takeUse(ctx, given.Source, given, use)
				found = true
			}
		}
	}
	return found
}

func (i importer) takeUse(ctx context.Context, name ref.Image, given model.Reference, use model.Use) {
	if !i.b.addEmbeddedUse(name, use) {
		i.takeImage(ctx, repoint.Need{Image: name, Kind: model.Embedded, Unpinned: name.Digest == "", Uses: []model.Use{use}}, given)
	}
}
