// Package diff compares two publications, for the person who has to approve the change.
package diff

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/selection"
)

// Diff is what changes when a cluster goes from one publication to another. No list in it is null.
type Diff struct {
	From Publication `json:"from"`
	To   Publication `json:"to"`

	Bundles  []Bundle             `json:"bundles"`
	Heads    []Head               `json:"heads"`
	Stranded []selection.Stranded `json:"stranded"`
	Verdicts []Verdict            `json:"verdicts"` // only those that got worse
	RBAC     []Rule               `json:"rbac"`
	CRDs     []CRD                `json:"crds"`
	Settings []Setting            `json:"settings"`
	Images   []Artifact           `json:"images"`
	Files    []Artifact           `json:"files"`

	NotCompared []NotCompared `json:"notCompared"` // bundles whose CRDs and RBAC rules are not in this Diff
}

// Publication names one side.
type Publication struct {
	Number int       `json:"number"`
	Time   time.Time `json:"time,omitzero"`
	Digest string    `json:"digest"`
}

// Change says how something differs.
type Change string

// The changes.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// Bundle is a version that came, went, or was rebuilt.
type Bundle struct {
	Change  Change `json:"change"`
	Package string `json:"package"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// NewSource means that upstream has replaced the bundle's image under the same name.
	NewSource bool `json:"newSource,omitempty"`
}

// Head is a channel whose head has changed. With no Channel, From and To are the package's default channel.
type Head struct {
	Package string `json:"package"`
	Channel string `json:"channel"`
	From    string `json:"from"`
	To      string `json:"to"`
}

// Verdict is a package, or with Bundle its head, that needs more to work offline than it did. From is empty for a new package.
type Verdict struct {
	Package string        `json:"package"`
	Bundle  string        `json:"bundle,omitempty"`
	From    model.Offline `json:"from"`
	To      model.Offline `json:"to"`
	Held    bool          `json:"held,omitempty"` // and was not before
}

// Setting is a value that a recipe or the config sets in a rebuilt bundle.
type Setting struct {
	Change  Change `json:"change"`
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Value   string `json:"value"`
}

// Artifact is an image or a file, by its upstream name.
type Artifact struct {
	Change  Change `json:"change"`
	Package string `json:"package,omitempty"` // the first that names it
	Name    string `json:"name"`
	Digest  string `json:"digest"`
}

// NotCompared is a bundle that could not be read, or was over a limit.
type NotCompared struct {
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
	Why     string `json:"why"`
}

// Options says how bundles are read.
type Options struct {
	Files      func(context.Context, *model.Bundle) (map[string][]byte, error)
	MaxBundles int // those to compare; 0 for all
}

// Compare reads the bundles that upstream has added or changed, and those that they follow.
func Compare(ctx context.Context, from, to *model.Publication, o Options) (*Diff, error) {
	d := &Diff{From: Publication{from.Number, from.Time, from.Catalog.Digest}, To: Publication{to.Number, to.Time, to.Catalog.Digest},
		Bundles: []Bundle{}, Heads: []Head{}, Verdicts: []Verdict{}, Settings: []Setting{}, RBAC: []Rule{}, CRDs: []CRD{}, NotCompared: []NotCompared{},
		Stranded: append([]selection.Stranded{}, selection.StrandedBy(from, to)...),
		Images:   compareArtifacts(images(from), images(to)), Files: compareArtifacts(files(from), files(to))}
	pairs := map[string]*packagePair{}
	for _, pkg := range from.Packages {
		pairs[pkg.Name] = &packagePair{before: pkg, after: model.Package{Name: pkg.Name}}
	}
	for _, pkg := range to.Packages {
		pairs[pkg.Name] = cmp.Or(pairs[pkg.Name], &packagePair{})
		pairs[pkg.Name].after = pkg
	}
	var sorted []*packagePair
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		p := pairs[name]
		d.addBundles(p)
		d.addHeads(p)
		d.addVerdicts(p)
		sorted = append(sorted, p)
	}
	return d, d.addManifests(ctx, sorted, o)
}

type packagePair struct{ before, after model.Package }

func bundleOf(pkg model.Package, name string) *model.Bundle {
	if n := slices.IndexFunc(pkg.Bundles, func(b *model.Bundle) bool { return b.Name == name }); n >= 0 {
		return pkg.Bundles[n]
	}
	return nil
}

func headOf(pkg model.Package, channel string) string {
	if n := slices.IndexFunc(pkg.Channels, func(c model.Channel) bool { return c.Name == channel }); n >= 0 {
		return pkg.Channels[n].Head
	}
	return ""
}

func (d *Diff) addBundles(p *packagePair) {
	name := p.after.Name
	for _, b := range p.before.Bundles {
		if bundleOf(p.after, b.Name) == nil {
			d.Bundles = append(d.Bundles, Bundle{Change: Removed, Package: name, Name: b.Name, Version: b.Version})
		}
	}
	for _, b := range p.after.Bundles {
		switch old := bundleOf(p.before, b.Name); {
		case old == nil:
			d.Bundles = append(d.Bundles, Bundle{Change: Added, Package: name, Name: b.Name, Version: b.Version})
		case old.Digest != b.Digest || old.SourceDigest != b.SourceDigest:
			d.Bundles = append(d.Bundles, Bundle{Changed, name, b.Name, b.Version, old.SourceDigest != b.SourceDigest})
			d.addSettings(Removed, name, old, b)
			d.addSettings(Added, name, b, old)
		}
	}
}

// addSettings adds those that one bundle has and the other lacks.
func (d *Diff) addSettings(change Change, pkg string, one, other *model.Bundle) {
	for _, s := range one.Settings {
		setting := Setting{change, pkg, one.Name, s.Kind, s.Name, s.Value}
		if !slices.Contains(other.Settings, s) && (len(d.Settings) == 0 || d.Settings[len(d.Settings)-1] != setting) { // each container has its own
			d.Settings = append(d.Settings, setting)
		}
	}
}

func (d *Diff) addHeads(p *packagePair) {
	if len(p.before.Bundles) == 0 || len(p.after.Bundles) == 0 { // its bundles say it all
		return
	}
	if p.before.DefaultChannel != p.after.DefaultChannel {
		d.Heads = append(d.Heads, Head{Package: p.after.Name, From: p.before.DefaultChannel, To: p.after.DefaultChannel})
	}
	names := model.Convert(slices.Concat(p.before.Channels, p.after.Channels), func(c model.Channel) string { return c.Name })
	for _, channel := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if from, to := headOf(p.before, channel), headOf(p.after, channel); from != to {
			d.Heads = append(d.Heads, Head{p.after.Name, channel, from, to})
		}
	}
}

// addVerdicts looks at the head too, since an old bundle's verdict can hide a new one's.
func (d *Diff) addVerdicts(p *packagePair) {
	if len(p.after.Bundles) == 0 {
		return
	}
	whole, head := Verdict{Package: p.after.Name, To: p.after.Offline()}, Verdict{Package: p.after.Name, Bundle: p.after.Head().Name, To: p.after.Head().Offline()}
	if len(p.before.Bundles) > 0 {
		whole.From, head.From = p.before.Offline(), p.before.Head().Offline()
	}
	whole.Held = p.after.Held && !p.before.Held
	isWorse := func(v Verdict) bool { return model.Worst(v.From, v.To) != cmp.Or(v.From, model.Ready) }
	if isWorse(whole) || whole.Held {
		d.Verdicts = append(d.Verdicts, whole)
	} else if isWorse(head) {
		d.Verdicts = append(d.Verdicts, head)
	}
}

// artifacts maps each name and digest to the first package that has it.
type artifacts map[[2]string]string

func (a artifacts) add(name, digest, pkg string) {
	if _, isKnown := a[[2]string{name, digest}]; !isKnown {
		a[[2]string{name, digest}] = pkg
	}
}

func images(pub *model.Publication) artifacts {
	all := artifacts{}
	add := func(references []model.Reference, pkg string) {
		for _, r := range references {
			name := cmp.Or(r.Upstream, r.Source)
			all.add(name.Tagged(name.Tag).String(), r.Digest, pkg)
		}
	}
	for pkg, b := range pub.Bundles() {
		add(b.References, pkg.Name)
	}
	add(pub.Extra, "")
	return all
}

func files(pub *model.Publication) artifacts {
	all := artifacts{}
	for pkg, b := range pub.Bundles() {
		for _, download := range b.Downloads {
			all.add(artifact.Redact(download.URL), "sha256:"+download.SHA256, pkg.Name)
		}
	}
	return all
}

func compareArtifacts(before, after artifacts) []Artifact {
	changes := []Artifact{}
	add := func(change Change, one, other artifacts) {
		for key, pkg := range one {
			if _, has := other[key]; !has {
				changes = append(changes, Artifact{change, pkg, key[0], key[1]})
			}
		}
	}
	add(Removed, before, after)
	add(Added, after, before)
	slices.SortFunc(changes, func(a, b Artifact) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.Change, a.Change), cmp.Compare(a.Digest, b.Digest))
	})
	return changes
}
