package selection

import (
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// Losses names what one publication of a package has and the next has not: the package
// itself, or channels and upgrade paths. upstream is nil if the source has no such package.
func Losses(c *config.Config, upstream *catalog.Package, before, after model.Package) (findings []model.Finding) {
	if len(before.Bundles) == 0 {
		return nil
	}
	if len(after.Bundles) == 0 {
		return []model.Finding{{Kind: model.Removed, Why: "the package was removed, because " + whyPackageLeft(c, upstream, after)}}
	}
	for _, channel := range before.Channels {
		if !hasChannel(after.Channels, channel.Name) {
			why := fmt.Sprintf("channel %s was removed, because %s", channel.Name, whyChannelLeft(c, upstream, after, channel.Name))
			findings = append(findings, model.Finding{Kind: model.Removed, Value: channel.Name, Why: why})
		}
	}
	for _, f := range after.Findings {
		isSame := func(old model.Finding) bool {
			return old.Kind == f.Kind && old.Bundle == f.Bundle && old.Value == f.Value
		}
		wasPublished := func(r model.Release) bool { return r.Name == f.Bundle && slices.Contains(r.Channels, f.Value) }
		if f.Kind == model.Stranded && slices.ContainsFunc(before.History, wasPublished) && !slices.ContainsFunc(before.Findings, isSame) {
			f.Kind = model.Removed
			findings = append(findings, f)
		}
	}
	return findings
}

func whyPackageLeft(c *config.Config, upstream *catalog.Package, after model.Package) string {
	switch {
	case c.Excludes(after.Name):
		return "excludePackages lists it"
	case slices.ContainsFunc(after.Findings, func(f model.Finding) bool { return f.Kind == model.Blocked }):
		return "every version of it that could be kept is blocked"
	case after.Held:
		return "it was to be held back, and the mirror has lost what was published of it"
	case upstream == nil:
		return "the source catalog no longer has it"
	case hasBreakage(after):
		return "every version of it that was selected is invalid, withdrawn or lacks an image"
	case len(c.Packages) == 0:
		return fmt.Sprintf("it has no version in the range %s", c.Versions)
	case upstream.Check() != nil:
		return "it is invalid in the source catalog"
	}
	return "neither packages nor --package selects it, and no kept bundle takes it as a dependency"
}

func whyChannelLeft(c *config.Config, upstream *catalog.Package, after model.Package, name string) string {
	want := c.Package(after.Name)
	isNamed := slices.ContainsFunc(want.Channels, func(channel config.Channel) bool { return channel.Name == name })
	isListed := slices.ContainsFunc(c.Packages, func(p config.Package) bool { return p.Name == after.Name })
	switch {
	case upstream == nil || !hasChannel(upstream.Channels, name):
		return "the source catalog no longer has it"
	case len(want.Channels) > 0 && !isNamed:
		return "the config's channels do not list it"
	case upstream.CheckChannel(name) != nil:
		return "it is invalid in the source catalog"
	case len(c.Packages) > 0 && !isListed:
		return "the package is only a dependency, and no kept bundle needs that channel"
	case hasBreakage(after):
		return "none of its versions is both selected and complete"
	}
	return "none of its versions is selected"
}

func hasChannel(channels []model.Channel, name string) bool {
	return slices.ContainsFunc(channels, func(channel model.Channel) bool { return channel.Name == name })
}

func hasBreakage(p model.Package) bool {
	return slices.ContainsFunc(p.Findings, func(f model.Finding) bool { return IsProblem(f) || f.Kind == model.Skipped || f.Kind == model.Blocked })
}
