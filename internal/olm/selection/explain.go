package selection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
)

// result is the package to publish, with the reason for each bundle.
func (ps *packageSelection) result() model.Package {
	p := model.Package{Name: ps.Name}
	reasons := map[string][]string{}
	for _, channel := range ps.Channels {
		if sub := ps.subgraphs[channel.Name]; sub != nil {
			p.Channels = append(p.Channels, sub.channel())
			p.Findings = slices.Concat(p.Findings, ps.explain(sub, reasons), ps.strandedFindings(sub), ps.entryFindings(sub))
		}
	}
	for _, b := range ps.bundles() {
		why := slices.Concat(reasons[b.Name], truncate(ps.requiredBy[b], "required by %d more bundles"))
		p.Bundles = append(p.Bundles, &model.Bundle{Name: b.Name, Version: b.Version, Source: b.Image, Reasons: why})
	}
	if len(p.Bundles) > 0 {
		var why string
		p.DefaultChannel, why = ps.defaultChannel()
		if why != "" {
			whose := "upstream's"
			if ps.want.DefaultChannel != "" {
				whose = "the config's"
			}
			p.Findings = append(p.Findings, model.Finding{
				Kind: model.DefaultChannel, Value: p.DefaultChannel,
				Why: fmt.Sprintf("%s default channel %q is not kept, so the default is %s, %s", whose, ps.preferredDefault(), p.DefaultChannel, why),
			})
		}
	}
	p.Findings = slices.Concat(p.Findings, ps.removedChannelFindings(), ps.findings)
	for _, b := range ps.bundles() {
		p.Findings = append(p.Findings, ps.unmet[b]...)
	}
	return p
}

const notSelected = "not selected, but kept because "

// explain adds the reasons for a channel's bundles, and reports those that were not selected.
func (ps *packageSelection) explain(sub *subgraph, reasons map[string][]string) []model.Finding {
	// A release that is still kept explains nothing: on a first run it was never published.
	pathFrom := map[*node]string{}
	for _, channel := range append([]string{sub.graph.Name}, ps.removedChannels()...) {
		for _, r := range ps.releases(channel) {
			if sub.keeps(sub.graph.byName[r.name]) {
				continue
			}
			for at := sub.chain.next(r); at >= 0 && pathFrom[sub.chain[at]] == ""; at = sub.chain[:at].next(sub.chain[at].release()) {
				pathFrom[sub.chain[at]] = r.name
			}
		}
	}
	var findings []model.Finding
	for _, n := range slices.Backward(sub.nodes()) {
		reason := ps.selected[n]
		cause := "" // why it is kept, if it was not selected
		switch {
		case reason != "":
		case len(ps.requiredBy[n.bundle]) > 0:
			if ps.configured {
				cause = "it is " + ps.requiredBy[n.bundle][0]
			}
		case pathFrom[n] != "":
			reason = fmt.Sprintf("on the upgrade path from %s in channel %s", pathFrom[n], sub.graph.Name)
			cause = "it is " + reason
		default:
			cause = sub.whyKept(n)
			reason = notSelected + cause
		}
		if reason != "" && !slices.Contains(reasons[n.Name], reason) {
			reasons[n.Name] = append(reasons[n.Name], reason)
		}
		if cause != "" {
			if n == sub.head() {
				cause += "; it is now the head of channel " + sub.graph.Name
			}
			findings = append(findings, model.Finding{Kind: model.KeptForGraph, Bundle: n.Name, Value: sub.graph.Name, Why: notSelected + cause})
		}
		if cause != "" && ps.excluded[n] != "" {
			findings = append(findings, model.Finding{
				Kind: model.Warning, Bundle: n.Name, Value: sub.graph.Name,
				Why:  fmt.Sprintf("versions %q excludes %s, but it is kept, and clusters can install it, because %s", ps.excluded[n], n.Name, cause),
				Next: "if no cluster may run it, end the range below it, or approve install plans manually",
			})
		}
	}
	return findings
}

// entryFindings reports what was repaired in a channel's entries, and a new head that OLM cannot list.
func (ps *packageSelection) entryFindings(sub *subgraph) (findings []model.Finding) {
	g, head := sub.graph, sub.head()
	for _, repair := range ps.Repairs(g.Name) {
		findings = append(findings, model.Finding{Kind: model.Repaired, Bundle: repair.Bundle, Value: g.Name, Why: repair.What})
	}
	// Some catalogs give a copy of the CSV only to each channel's head.
	if upstream := g.byName[g.Head]; upstream != nil && upstream.bundle.HasMetadata && !head.bundle.HasMetadata {
		findings = append(findings, model.Finding{
			Kind: model.Warning, Bundle: head.Name, Value: g.Name,
			Why: fmt.Sprintf("%s is now the head of channel %s and upstream gives it no olm.csv.metadata, "+
				"so OperatorHub and kubectl get packagemanifests do not list that channel", head.Name, g.Name),
			Next: "install it with a Subscription, which still works, or select " + upstream.bundle.Version + " too",
		})
	}
	return findings
}

// whyKept names the edge that keeps n in the channel.
func (sub *subgraph) whyKept(n *node) string {
	if at := slices.Index(sub.chain, n); at > 0 {
		return fmt.Sprintf("%s replaces it in channel %s", sub.chain[at-1].bundle.Version, sub.graph.Name)
	}
	for _, other := range sub.nodes() {
		if other != n && slices.Contains(other.Skips, n.Name) {
			return fmt.Sprintf("%s skips it in channel %s", other.bundle.Version, sub.graph.Name)
		}
	}
	return "it was added to meet a dependency"
}

// strandedFindings reports what cannot reach a channel's head: published versions, and selected ones that had to be left out.
func (ps *packageSelection) strandedFindings(sub *subgraph) []model.Finding {
	var findings []model.Finding
	reported := map[string]bool{}
	head := sub.head()
	for _, r := range ps.releases(sub.graph.Name) {
		if !sub.chain.reachesHead(r) {
			cause, next := sub.whyNoUpgrade(r)
			reported[r.name] = true
			findings = append(findings, model.Finding{
				Kind: model.Stranded, Bundle: r.name, Value: sub.graph.Name, Next: next,
				Why: fmt.Sprintf("a cluster on %s cannot upgrade to %s, the head of channel %s: %s", r.name, head.Name, sub.graph.Name, cause),
			})
		}
	}
	var names []string
	for _, n := range slices.Backward(sub.dropped) {
		if !reported[n.Name] {
			names = append(names, n.Name)
		}
	}
	if len(names) > 0 {
		_, next := sub.whyNoUpgrade(sub.dropped[0].release())
		findings = append(findings, model.Finding{
			Kind: model.Stranded, Value: sub.graph.Name, Next: next,
			Why: fmt.Sprintf("selected but left out of channel %s, because the mirror can offer no upgrade path from them to its head %s: %s",
				sub.graph.Name, head.Name, strings.Join(truncate(names, "%d more"), ", ")),
		})
	}
	return findings
}

func (sub *subgraph) whyNoUpgrade(r release) (cause, next string) {
	const reinstall = "reinstall the operator on such a cluster"
	g := sub.graph
	below := g.predecessors(sub.head())
	blocking := g.filter(func(n *node) bool {
		return n.broken && below[n] && (n.upgradesFrom(r) || g.predecessors(n)[g.byName[r.name]])
	})
	switch {
	case slices.ContainsFunc(blocking, func(n *node) bool { return n.blocked }):
		name := blocking[slices.IndexFunc(blocking, func(n *node) bool { return n.blocked })].Name
		return "the upgrade path goes through " + name + ", which is blocked", "wait for a version that skips it, or " + reinstall
	case len(blocking) > 0:
		name := blocking[len(blocking)-1].Name
		return "the upgrade path goes through " + name + ", which was skipped", "fix the errors reported for " + name
	case r.version.GT(sub.head().bundle.Semver):
		return "it is newer than that head", "select its version or a later one, once that can be mirrored"
	case slices.ContainsFunc(sub.nodes(), func(n *node) bool { return n.upgradesFrom(r) }):
		return "its only upgrade path goes through a bundle that the channel skips, which OLM v1 follows but OLM v0 does not", reinstall
	case sub.head().Name != g.Head:
		return "no kept bundle upgrades from it", "select a later version that upgrades from it, or " + reinstall
	}
	return "upstream has no upgrade edge that OLM would follow from it", reinstall
}

// removedChannelFindings reports the clusters whose channel was removed. One that
// the config drops is not reported, as long as its clusters can switch to another.
func (ps *packageSelection) removedChannelFindings() []model.Finding {
	var findings []model.Finding
	for _, removed := range ps.removedChannels() {
		cause := "is no longer kept"
		upstream := slices.ContainsFunc(ps.graphs, func(g *graph) bool { return g.Name == removed })
		if !upstream {
			cause = "was removed upstream"
		}
		chosen := len(ps.want.Channels) > 0 && !slices.Contains(ps.namedChannels(), removed)
		for _, r := range ps.releases(removed) {
			finding := model.Finding{Kind: model.Stranded, Bundle: r.name, Value: removed, Why: fmt.Sprintf("a cluster on %s follows channel %s, which %s", r.name, removed, cause)}
			switch fallback := ps.fallback(r); {
			case fallback == nil:
				finding.Why += ", and no kept channel upgrades from it"
				finding.Next = "keep a channel that does, or reinstall the operator on such a cluster"
			case chosen:
				continue
			default:
				finding.Next = "change its Subscription to channel " + fallback.graph.Name
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// defaultChannel also gives the rule that chose it, unless it is the config's or, without one, upstream's.
func (ps *packageSelection) defaultChannel() (name, why string) {
	kept := ps.kept()
	switch {
	case ps.subgraphs[ps.preferredDefault()] != nil:
		return ps.preferredDefault(), ""
	case ps.subgraphs[ps.DefaultChannel] != nil:
		return ps.DefaultChannel, "as upstream"
	case len(kept) == 1:
		return kept[0].graph.Name, "the only one kept"
	}
	for _, name := range ps.namedChannels() {
		if ps.subgraphs[name] != nil {
			return name, "the first that the config lists"
		}
	}
	newest := slices.MaxFunc(kept, func(a, b *subgraph) int { return a.head().bundle.Compare(b.head().bundle) })
	return newest.graph.Name, "which has the newest head"
}

// truncate keeps a list short enough to read. more is a format for the number left off.
func truncate(list []string, more string) []string {
	const limit = 5
	if len(list) <= limit+1 {
		return list
	}
	return append(slices.Clone(list[:limit]), fmt.Sprintf(more, len(list)-limit))
}
