package discover

import (
	"context"
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
)

// retry tries the requests that failed before, and returns the reasons for a run that they give.
// Without mayWrite, a refused manifest counts as one: a pipeline that starts from check would otherwise never offer it again.
func (s *Stage) retry(ctx context.Context, requests []model.Pending, mayWrite bool) (reasons []string) {
	for _, name := range pending.Available(ctx, s.Upstream, requests) {
		reasons = append(reasons, "upstream now has "+name)
	}
	for _, request := range requests {
		if request.Manifest == "" || len(reasons) > 0 {
			continue
		}
		m := s.Store.Mirror
		manifest, err := oci.Parse([]byte(request.Manifest))
		if err != nil || !mayWrite || !m.StillRefuses(ctx, request.Path, manifest) {
			reasons = append(reasons, "the mirror refused a manifest of "+m.Repo(request.Path).Name()+", and only a run can see whether it takes it now")
		}
	}
	return reasons
}

// leftBundleOut says whether a bundle was held back or skipped for its own image, as one that cannot be rewritten is.
func leftBundleOut(pub *model.Publication) bool {
	return slices.ContainsFunc(pub.Packages, func(pkg model.Package) bool {
		return slices.ContainsFunc(pkg.Findings, func(f model.Finding) bool {
			return f.Kind == model.Missing && f.File == "catalog" && f.Field == "image"
		})
	})
}
