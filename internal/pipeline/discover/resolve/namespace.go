package resolve

import (
	"context"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// checkConfig resolves the bundles that CheckConfig needs ahead of the others, so that nothing is copied for a config that cannot work.
func (s *selector) checkConfig(ctx context.Context, base catalogimage.Base, selected []model.Package) error {
	if s.CheckConfig == nil {
		return nil
	}
	var packages []model.Package
	for _, pkg := range selected {
		if len(pkg.Bundles) > 0 && s.Config.Package(pkg.Name).Namespace != "" {
			packages = append(packages, model.Package{Name: pkg.Name, Bundles: []*model.Bundle{pkg.Head()}})
		}
	}
	s.resolveAll(ctx, packages, func(*resolved) {})
	if err := context.Cause(ctx); err != nil {
		return err
	}
	heads := map[string]*resolved{}
	for _, pkg := range packages {
		if id := (model.BundleID{Package: pkg.Name, Bundle: pkg.Head().Name}); s.held[pkg.Name] {
			pkg.Bundles[0] = s.previous.bundles[id]
		} else {
			heads[pkg.Name], pkg.Bundles[0] = s.bundles[id], s.bundles[id].Bundle
		}
	}
	conflicts, err := s.CheckConfig(base, packages)
	if err != nil {
		return err
	}
	for name, head := range heads {
		if err := conflicts[name]; err != nil {
			head.problems = append(head.problems, problem{what: head.Source, use: model.Use{File: "config", Field: "namespace"}, err: err, missing: true})
		}
		s.announce(head)
	}
	return nil
}
