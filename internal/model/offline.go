package model

import "slices"

// Offline says what an operator needs in order to work without the internet.
type Offline string

// The verdicts.
const (
	Ready      Offline = "ready"
	Redirect   Offline = "redirect"   // all is mirrored, but the operator asks for an upstream name
	Unchecked  Offline = "unchecked"  // an image was not inspected, or is of no known kind
	Incomplete Offline = "incomplete" // something that it names is not mirrored
)

// Verdicts lists them, worst first.
func Verdicts() []Offline { return []Offline{Incomplete, Unchecked, Redirect, Ready} }

// Worst is the worst of some verdicts, and Ready of none. An empty one does not count.
func Worst(verdicts ...Offline) Offline {
	for _, verdict := range Verdicts() {
		if slices.Contains(verdicts, verdict) {
			return verdict
		}
	}
	return Ready
}

// Offline is the worst verdict of the bundles in the catalog.
func (p *Publication) Offline() Offline {
	worst := Ready
	for _, b := range p.Bundles() {
		worst = Worst(worst, b.Offline())
	}
	return worst
}

// Offline is the worst verdict of the package's bundles.
func (p Package) Offline() Offline {
	switch {
	case len(p.Bundles) > 0:
		return Worst(Convert(p.Bundles, (*Bundle).Offline)...)
	case slices.ContainsFunc(p.Findings, func(f Finding) bool { return f.Kind == Missing }):
		return Incomplete
	}
	return Unchecked
}

// Offline is the verdict on a bundle that has been rebuilt.
func (b *Bundle) Offline() Offline {
	verdicts := Convert(b.Findings, Finding.offline)
	if b.Inspected == 0 {
		verdicts = append(verdicts, Unchecked)
	}
	if slices.ContainsFunc(b.References, Reference.NeedsRedirect) {
		verdicts = append(verdicts, Redirect)
	}
	return Worst(verdicts...)
}

// NeedsRedirect says whether an operator's image holds the upstream name, and nothing overrides it.
func (r Reference) NeedsRedirect() bool {
	return slices.ContainsFunc(r.Uses, func(use Use) bool { return use.IsEmbedded() && use.After == "" })
}

func (f Finding) offline() Offline {
	if f.Offline != "" {
		return f.Offline
	}
	switch f.Kind {
	case Missing, Unconfirmed, NotRewritten, Invalid, Ignored, BlockedImage, Untrusted, PrivateHost, OtherDownload, EmbeddedMissing:
		return Incomplete
	case NotInspected:
		return Unchecked
	}
	return Ready
}
