package resolve

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/refs/inspect"
	"github.com/recatalog/recatalog/internal/refs/recipe"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/refs/scan"
)

// addEmbedded adds to each scanned bundle the images that its containers' images name. Nothing here breaks a bundle.
func (r *resolver) addEmbedded(ctx context.Context, bundles []*resolved) {
	scanned := slices.DeleteFunc(slices.Clone(bundles), func(b *resolved) bool { return b.operator == nil || r.Preview })
	parallel.Each(ctx, r.Config.Network.Concurrency, scanned, func(b *resolved) {
		ctx := logging.With(ctx, "bundle", b.Name)
		defer r.Meter.Working("the images in " + b.Name)()
		references, findings := len(b.References), len(b.Findings)
		if r.inspects() {
			b.Inspected = inspect.Rules
		}
		if b.operator.HasTooMany() {
			b.addFinding(model.NotInspected, "", nil, "the ClusterServiceVersion has more containers than the limit, so some were not inspected", listByHand)
		}
		for _, container := range b.operator.Containers {
			r.inspectContainer(ctx, b, container)
		}
		if b.Inspected == 0 && r.inspects() {
			b.ExportHash = "" // so that the next export tries again
		}
		b.completeRepositories()
		(&resolved{Bundle: &model.Bundle{References: b.References[references:], Findings: b.Findings[findings:]}}).log(ctx)
		slices.SortFunc(b.References, func(a, b model.Reference) int { return strings.Compare(a.Source.String(), b.Source.String()) })
		r.announce(b)
	})
}

// completeRepositories is for a field, as in a sample, that names only a repository to which the operator's image adds the version.
func (b *resolved) completeRepositories() {
	for n := range b.Findings {
		f := &b.Findings[n]
		repository, err := ref.Parse(f.Value)
		isItsVersion := func(r model.Reference) bool {
			return r.Source.Name() == repository.Name() && slices.ContainsFunc(r.Uses, model.Use.IsEmbedded)
		}
		if f.Why == scan.WhyNoTag && err == nil && slices.ContainsFunc(b.References, isItsVersion) {
			f.Offline, f.Why = model.Redirect, "it names only a repository, so it was not rewritten; the version that the operator's image adds is mirrored"
			f.Next = "name the mirror's repository in your resource, or redirect it with node rules or the admission policy"
		}
	}
}

// imageOf is nil if the container's image is not mirrored, which has a finding of its own.
func (b *resolved) imageOf(c repoint.Container) *Image {
	for _, r := range b.References {
		isIt := func(image *Image) bool { return image.Digest == r.Digest && image.Upstream.Name() == r.Upstream.Name() }
		if r.Source == c.Image && slices.ContainsFunc(b.images, isIt) {
			return b.images[slices.IndexFunc(b.images, isIt)]
		}
	}
	return nil
}

const listByHand = "look in the operator's documentation for the images that it runs, and list them under the package's images"

// search is the work on one container of a bundle.
type search struct {
	*resolver
	b          *resolved
	operator   *repoint.Operator
	container  repoint.Container
	inspection *model.Inspection // empty if there is none
}

func (r *resolver) inspectContainer(ctx context.Context, b *resolved, container repoint.Container) {
	s := search{r, b, b.operator, container, &model.Inspection{}}
	if image := b.imageOf(container); image != nil && r.inspects() {
		s.inspect(ctx, image)
	}
	s.overrideEnv(s.confirm(ctx, s.candidates(ctx)))
}

// candidates lists the names that the operator may run.
func (s *search) candidates(ctx context.Context) []model.Candidate {
	candidates := slices.DeleteFunc(slices.Clone(s.inspection.Candidates), func(c model.Candidate) bool {
		why := s.whyUnused(c)
		if why != "" && !slices.Contains(s.b.Overridden, c.Text) {
			s.b.Overridden = append(s.b.Overridden, c.Text)
		}
		if why != "" {
			logging.From(ctx).Debug("reference left", "reference", c.Text, "reason", why, "file", c.File, "field", c.Field)
		}
		return why != ""
	})
	return append(s.expected(candidates), candidates...)
}

func (s *search) inspect(ctx context.Context, image *Image) {
	c := s.container
	inspection, err := s.inspector.inspect(ctx, image)
	switch {
	case err != nil:
		s.addPending(err)
		s.b.Inspected = 0
		s.b.addFindingOnce(model.NotInspected, c.Image.String(), "it could not be inspected: "+err.Error(), "a later run tries again")
		return
	case inspection.Problem != "":
		s.b.addFindingOnce(model.NotInspected, c.Image.String(), "it was not inspected in full: "+inspection.Problem, listByHand)
	case !c.IsInit && !inspect.IsKnown(inspection, c.Command, c.Args):
		s.b.addFindingOnce(model.NotInspected, c.Image.String(), "what it runs is not Go, Java, Helm or Ansible, so its code could not be searched for images", listByHand)
	}
	s.inspection = inspection
}

func (s *search) isExpected(image ref.Image) bool {
	return s.container.IsOperator && slices.ContainsFunc(s.operator.Expected, func(need recipe.ImageNeed) bool { return need.Image.Name() == image.Name() })
}

// expected makes a candidate of each repository that a recipe expects and no candidate names, as when code joins it from parts.
func (s *search) expected(candidates []model.Candidate) (added []model.Candidate) {
	for _, need := range s.operator.Expected {
		isIt := func(c model.Candidate) bool { return c.Form != model.NamePart && c.Image.Name() == need.Image.Name() }
		if s.container.IsOperator && !slices.ContainsFunc(candidates, isIt) && !slices.ContainsFunc(added, isIt) {
			added = append(added, model.Candidate{Form: model.RepositoryName, Image: need.Image, Text: need.Image.Name(), Field: need.Use.File, Guessed: true})
		}
	}
	return added
}

// whyUnused says why the operator will not run a candidate, or returns "".
func (s *search) whyUnused(c model.Candidate) string {
	o := s.operator
	_, isOverridden := s.container.Env[c.Variable]
	isInEnv := func(other model.Candidate) bool { return other.Variable != "" && other.Image.Name() == c.Image.Name() }
	startsWithIt := func(name string) bool { return strings.HasPrefix(name+"/", fixedStart(c)) }
	switch {
	case c.Form != model.NamePart && s.isExpected(c.Image):
		return ""
	case c.Variable != "" && isOverridden:
		return "the bundle sets " + c.Variable
	case c.Variable != "":
		return ""
	case c.Form != model.NamePart && (o.Passed[c.Image.Name()] || s.isOverriddenByFlag(c)):
		return "the bundle gives the operator that image, so this is only its fallback"
	case c.Form != model.NamePart && slices.ContainsFunc(s.inspection.Candidates, isInEnv):
		return "the image's ENV names that repository, so this is only its fallback"
	case c.Form != model.WholeName && (slices.ContainsFunc(o.Configured, startsWithIt) || slices.ContainsFunc(o.Prefixes, startsWithIt)):
		return "it is the start of a name that a setting replaces"
	case c.Form == model.RepositoryName && c.Image.Path == c.Text && len(o.Prefixes) > 0:
		return "it has no registry, and a setting gives the operator one"
	}
	return ""
}

// fixedStart is a candidate's text up to its first gap, as whole parts of a path.
func fixedStart(c model.Candidate) string {
	start, _, hasGap := strings.Cut(strings.ReplaceAll(c.Text, "...", "%"), "%")
	if hasGap && start != "" {
		return start
	}
	return strings.TrimSuffix(start, "/") + "/"
}

// isOverriddenByFlag says whether the flag or variable that is named after a candidate has been set to another image, as a vendor's build has.
func (s *search) isOverriddenByFlag(c model.Candidate) bool {
	if c.Override == "" || !inspect.SharesWord(c.Override, c.Image) {
		return false
	}
	value := s.container.Env[c.Override]
	for _, arg := range slices.Concat(s.container.Command, s.container.Args) {
		if rest, isIt := strings.CutPrefix(arg, c.Override+"="); isIt {
			value = rest
		}
	}
	image, err := ref.Parse(value)
	return err == nil && s.operator.Passed[image.Name()]
}

// overrideEnv has the bundle set the variables of the image's ENV that name mirrored images.
// A variable in the container would also hide one from envFrom, whose value is not known.
func (s *search) overrideEnv(mirrored []model.Candidate) {
	if s.container.IsInit || s.container.HasEnvFrom {
		return
	}
	byVariable := map[string]map[string]ref.Image{}
	for _, c := range mirrored {
		value := s.inspection.Env[c.Variable]
		if c.Form != model.WholeName || !strings.Contains(value, c.Text) || strings.Contains(value, "$") { // Kubernetes would expand that
			continue
		}
		if byVariable[c.Variable] == nil {
			byVariable[c.Variable] = map[string]ref.Image{}
		}
		byVariable[c.Variable][c.Text] = c.Image
	}
	isPinned := func(image ref.Image) bool {
		return s.operator.Pin || slices.ContainsFunc(s.b.Findings, func(f model.Finding) bool { return f.Kind == model.Substituted && f.Value == image.String() })
	}
	for _, name := range slices.Sorted(maps.Keys(byVariable)) {
		s.b.ImageEnv = append(s.b.ImageEnv, recipe.ImageEnv(s.container.Target, name, s.inspection.Env[name], byVariable[name], isPinned))
	}
}
