package selection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
)

// result is the package as the lock records it, with the reason for each bundle.
func (k *pick) result() model.Package {
	p := model.Package{Name: k.Name}
	reasons := map[string][]string{}
	for _, channel := range k.Channels {
		if c := k.cuts[channel.Name]; c != nil {
			p.Channels = append(p.Channels, c.channel())
			p.Findings = slices.Concat(p.Findings, k.explain(c, reasons), k.stranded(c))
		}
	}
	for _, b := range k.bundles() {
		why := slices.Concat(reasons[b.Name], abridge(k.requiredBy[b], "required by %d more bundles"))
		p.Bundles = append(p.Bundles, &model.Bundle{Name: b.Name, Version: b.Version, Source: b.Image, Reasons: why})
	}
	if len(p.Bundles) > 0 {
		var why string
		p.DefaultChannel, why = k.defaultChannel()
		if why != "" {
			p.Findings = append(p.Findings, model.Finding{
				Kind: model.DefaultChannel, Value: p.DefaultChannel,
				Why: fmt.Sprintf("upstream's default channel %q is not kept, so the default is %s, %s", k.DefaultChannel, p.DefaultChannel, why),
			})
		}
	}
	p.Findings = slices.Concat(p.Findings, k.homeless(), k.findings)
	for _, b := range k.bundles() {
		p.Findings = append(p.Findings, k.unmet[b]...)
	}
	return p
}

// explain adds the reasons for a channel's bundles, and reports those that nobody asked for.
func (k *pick) explain(c *cut, reasons map[string][]string) []model.Finding {
	// A release that is still kept explains nothing: on a first run it was never published.
	serves := map[*node]string{}
	for _, channel := range append([]string{c.graph.Name}, k.goneChannels()...) {
		for _, r := range k.releases(channel) {
			if c.keeps(c.graph.byName[r.name]) {
				continue
			}
			for at := c.chain.next(r); at >= 0 && serves[c.chain[at]] == ""; at = c.chain[:at].next(c.chain[at].release()) {
				serves[c.chain[at]] = r.name
			}
		}
	}
	var findings []model.Finding
	for _, n := range slices.Backward(c.nodes()) {
		reason, note := k.asked[n], ""
		switch {
		case reason != "":
		case len(k.requiredBy[n.bundle]) > 0:
			if k.configured {
				note = k.requiredBy[n.bundle][0]
			}
		case serves[n] != "":
			reason = fmt.Sprintf("on the upgrade path from %s in channel %s", serves[n], c.graph.Name)
			note = reason
		default:
			reason = "a bridge that joins channel " + c.graph.Name
			note = reason
		}
		if reason != "" && !slices.Contains(reasons[n.Name], reason) {
			reasons[n.Name] = append(reasons[n.Name], reason)
		}
		if note != "" {
			if n == c.head() {
				note += ", and is now the head of channel " + c.graph.Name
			}
			findings = append(findings, model.Finding{Kind: model.KeptForGraph, Bundle: n.Name, Value: c.graph.Name, Why: "kept though not selected: it is " + note})
		}
	}
	return findings
}

// stranded reports who cannot reach a channel's head: published versions, and selected ones that had to be left out.
func (k *pick) stranded(c *cut) []model.Finding {
	var findings []model.Finding
	reported := map[string]bool{}
	head := c.head()
	for _, r := range k.releases(c.graph.Name) {
		if !c.chain.leadsOn(r) {
			cause, next := c.obstacle(r)
			reported[r.name] = true
			findings = append(findings, model.Finding{
				Kind: model.Stranded, Bundle: r.name, Value: c.graph.Name, Next: next,
				Why: fmt.Sprintf("a cluster on %s cannot upgrade to %s, the head of channel %s: %s", r.name, head.Name, c.graph.Name, cause),
			})
		}
	}
	var names []string
	for _, n := range slices.Backward(c.leftOut) {
		if !reported[n.Name] {
			names = append(names, n.Name)
		}
	}
	if len(names) > 0 {
		_, next := c.obstacle(c.leftOut[0].release())
		findings = append(findings, model.Finding{
			Kind: model.Stranded, Value: c.graph.Name, Next: next,
			Why: fmt.Sprintf("selected but left out of channel %s, since no chain of whole bundles leads from them to its head %s: %s",
				c.graph.Name, head.Name, strings.Join(abridge(names, "%d more"), ", ")),
		})
	}
	return findings
}

func (c *cut) obstacle(r release) (cause, next string) {
	const reinstall = "reinstall the operator on such a cluster"
	g := c.graph
	below := g.below(c.head())
	blocking := g.filter(func(n *node) bool {
		return n.broken && below[n] && (n.upgrades(r) || g.below(n)[g.byName[r.name]])
	})
	switch {
	case len(blocking) > 0:
		name := blocking[len(blocking)-1].Name
		return "the way leads through " + name + ", which was skipped", "mend what " + name + " is missing"
	case r.version.GT(c.head().bundle.Semver):
		return "it is newer than that head", "select its version or a later one, once that is whole"
	case slices.ContainsFunc(c.nodes(), func(n *node) bool { return n.upgrades(r) }):
		return "its only way is through a bundle that the channel skips, which OLM v1 takes but OLM v0 does not", reinstall
	case c.head().Name != g.Head:
		return "no edge leads from it to a kept bundle", "select a later version that upgrades from it, or " + reinstall
	}
	return "upstream has no edge that OLM would follow from it", reinstall
}

// homeless reports the clusters whose channel is gone. One that the config
// drops is no news, as long as its clusters have somewhere to go.
func (k *pick) homeless() []model.Finding {
	var findings []model.Finding
	for _, gone := range k.goneChannels() {
		cause := "is no longer kept"
		upstream := slices.ContainsFunc(k.graphs, func(g *graph) bool { return g.Name == gone })
		if !upstream {
			cause = "is gone upstream"
		}
		chosen := len(k.channels) > 0 && !slices.Contains(k.channels, gone)
		for _, r := range k.releases(gone) {
			finding := model.Finding{Kind: model.Stranded, Bundle: r.name, Value: gone, Why: fmt.Sprintf("a cluster on %s follows channel %s, which %s", r.name, gone, cause)}
			switch refuge := k.refuge(r); {
			case refuge == nil:
				finding.Why += ", and no kept channel upgrades from it"
				finding.Next = "keep a channel that does, or reinstall the operator on such a cluster"
			case chosen:
				continue
			default:
				finding.Next = "change its Subscription to channel " + refuge.graph.Name
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// defaultChannel also gives the rule that chose it, unless it is upstream's.
func (k *pick) defaultChannel() (name, why string) {
	kept := k.kept()
	switch {
	case k.cuts[k.DefaultChannel] != nil:
		return k.DefaultChannel, ""
	case len(kept) == 1:
		return kept[0].graph.Name, "the only one kept"
	}
	for _, name := range k.channels {
		if k.cuts[name] != nil {
			return name, "the first that the config lists"
		}
	}
	newest := slices.MaxFunc(kept, func(a, b *cut) int { return a.head().bundle.Compare(b.head().bundle) })
	return newest.graph.Name, "which has the newest head"
}

// abridge keeps a list short enough to read. more is a format for the number left off.
func abridge(list []string, more string) []string {
	const most = 5
	if len(list) <= most+1 {
		return list
	}
	return append(slices.Clone(list[:most]), fmt.Sprintf(more, len(list)-most))
}
