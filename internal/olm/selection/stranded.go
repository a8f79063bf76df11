package selection

import (
	"slices"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/model"
)

// Stranded is a version that a cluster may be running, and that has no way to its channel's head.
type Stranded struct {
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
	Channel string `json:"channel"`
	Why     string `json:"why"`
}

func (s Stranded) String() string { return s.Bundle + " in channel " + s.Channel + ": " + s.Why }

// StrandedBy lists who loses an upgrade path when a tag moves from one publication to another, however many lie between.
func StrandedBy(before, after *model.Publication) (all []Stranded) {
	for _, pkg := range before.Packages {
		next := after.Package(pkg.Name)
		for _, channel := range pkg.Channels {
			old, now := publishedChain(pkg, channel.Name), publishedChain(next, channel.Name)
			for _, published := range pkg.History {
				r := releaseOf(published)
				isListed := slices.ContainsFunc(channel.Entries, func(e model.Entry) bool { return e.Name == r.name })
				couldRun := slices.Contains(published.Channels, channel.Name) && (isListed || len(old) > 0 && old.reachesHead(r))
				if couldRun && (len(now) == 0 || !now.reachesHead(r)) {
					all = append(all, Stranded{pkg.Name, r.name, channel.Name, whyStranded(r, next, now)})
				}
			}
		}
	}
	return all
}

func whyStranded(r release, pkg model.Package, now chain) string {
	switch {
	case len(pkg.Bundles) == 0:
		return "the catalog does not have its package"
	case len(now) == 0:
		return "the catalog does not have its channel"
	}
	for _, b := range pkg.Bundles {
		if head, _ := semver.ParseTolerant(b.Version); b.Name == now[0].Name && r.version.GT(head) {
			return "it is newer than the head, " + b.Name + ", and OLM does not downgrade"
		}
	}
	return "no bundle of the channel upgrades from it"
}

// publishedChain is empty if the package has no such channel.
func publishedChain(pkg model.Package, name string) chain {
	n := slices.IndexFunc(pkg.Channels, func(c model.Channel) bool { return c.Name == name })
	if n < 0 {
		return nil
	}
	g := &graph{Channel: pkg.Channels[n], byName: map[string]*node{}}
	for _, e := range g.Entries {
		g.add(newNode(e))
	}
	if g.byName[g.Head] == nil {
		return nil
	}
	return g.chains(g.byName[g.Head])[0]
}
