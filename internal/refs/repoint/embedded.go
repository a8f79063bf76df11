package repoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/refs/recipe"
	"github.com/recatalog/recatalog/internal/refs/scan"
)

// embedded lists the mirrored images of a part's repository that the operator's image names.
func (w *rewriter) embedded(part recipe.Part) (found []*model.Reference) {
	for n, r := range w.bundle.References {
		if r.Source.Name() == part.Image.Name() && slices.ContainsFunc(r.Uses, model.Use.IsEmbedded) {
			found = append(found, &w.bundle.References[n])
		}
	}
	return found
}

// embeddedPart gives a tag or a digest only if it is surely the operator's own choice. A repository leaves that choice to the operator.
func (w *rewriter) embeddedPart(part recipe.Part) (text string, err error) {
	found := w.embedded(part)
	isSure := func(use model.Use) bool { return use.IsEmbedded() && !use.Guessed }
	switch {
	case len(found) == 0:
		return "", fmt.Errorf("no version of %s was found in the operator's image and mirrored", part.Text)
	case part.Form == recipe.Repository:
	case len(found) > 1 || !slices.ContainsFunc(found[0].Uses, isSure):
		return "", fmt.Errorf("the operator's image does not show which version of %s is its default, and another would change what it runs", part.Text)
	case part.Form == recipe.Image:
		return w.declared(found[0]), nil
	case found[0].Tag == "":
		return "", fmt.Errorf("the operator names %s by its digest, with no tag", part.Text)
	}
	for _, r := range found {
		text, err = format(scan.Match{Form: scan.Name, Image: r.Source}, r, w.layout.PullAs, w.pin)
		if err != nil {
			return "", err
		}
	}
	if part.Form == recipe.Tag {
		return found[0].Tag, nil
	}
	return text, nil
}

// markRepointed fills in After where a setting leads the operator away from a name in its own image.
func (w *rewriter) markRepointed(applied []model.Setting) {
	for _, s := range applied {
		for _, part := range w.parts[s] {
			for n := range w.bundle.References {
				if r := &w.bundle.References[n]; w.repoints(part, r) {
					w.markUses(r)
				}
			}
		}
	}
}

func (w *rewriter) repoints(part recipe.Part, r *model.Reference) bool {
	switch part.Form {
	case recipe.Prefix:
		return strings.HasPrefix(r.Source.Name(), part.Upstream.String()+"/") && r.Source.Name() == r.Upstream.Name() && r.Cache == w.config.ImageCache(r.Source.Host)
	case recipe.Image, recipe.Repository:
		return r == w.reference(part.Image) || part.Embedded && r.Source.Name() == part.Image.Name()
	default:
		return false
	}
}

func (w *rewriter) markUses(r *model.Reference) {
	for n, use := range r.Uses {
		if use.IsEmbedded() {
			r.Uses[n].After = w.declared(r)
		}
	}
}
