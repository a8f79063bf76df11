package recipe

import (
	"errors"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

var errFlattened = errors.New("it sets a registry prefix, which cannot work while destination.maxDepth flattens the mirror's paths")

// Place adapts the plan to the destination and the cluster, and returns the
// warnings that depend on them. Images, Files and Findings stay as they are.
func (p *Plan) Place(c *config.Config, references []model.Reference) (warnings []model.Finding) {
	layout := c.Layout()
	if slices.ContainsFunc(p.builtinPrefixes, func(use prefixUse) bool { return use.isFlattened(c) }) {
		p.Settings, p.Pin = p.withoutBuiltin.Settings, p.withoutBuiltin.Pin
		warnings = append(warnings, p.finding(warning{
			Why:     "the recipe's images are mirrored, but its settings were not applied, because " + errFlattened.Error(),
			Offline: model.Redirect,
			Next:    "set the image field of your own resources to the mirrored names, which the report lists",
		}))
	}
	hasPort := strings.Contains(layout.PullAs.Host, ":")
	if n := slices.IndexFunc(references, func(r model.Reference) bool { return r.Source == p.operator }); n >= 0 {
		hasPort = strings.Contains(references[n].Repository(layout.PullAs).Host, ":")
	}
	hasProxy := c.Cluster.Proxy.HTTP != "" || c.Cluster.Proxy.HTTPS != ""
	for _, w := range p.warnings {
		if w.When == mirrorHasPort && hasPort || w.When == clusterHasProxy && hasProxy {
			warnings = append(warnings, p.finding(w))
		}
	}
	return warnings
}

// prefixUse is a ${prefix} in a setting.
type prefixUse struct {
	field string
	part  Part
}

func (u prefixUse) isFlattened(c *config.Config) bool {
	_, err := u.part.MirrorPrefix(c)
	return err != nil
}

// MirrorPrefix is the text of a Prefix part.
func (p Part) MirrorPrefix(c *config.Config) (string, error) {
	if cache := c.ImageCache(p.Upstream.Host); cache != (ref.Prefix{}) {
		return strings.TrimSuffix(cache.Join(p.Upstream.Path).Name(), "/"), nil
	}
	layout := c.Layout()
	if layout.MaxDepth > 0 {
		return "", errFlattened
	}
	return strings.TrimSuffix(layout.PullAs.Join(layout.ImagePath(p.Upstream.Join("x"))).Name(), "/x"), nil
}
