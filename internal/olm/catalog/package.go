package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/recatalog/recatalog/internal/model"
)

// Package is one package's upgrade graphs. It must not be changed.
// A flaw belongs to the smallest part that has it: see Check, CheckChannel and Bundle.Check.
type Package struct {
	Name           string
	DefaultChannel string
	Channels       []model.Channel // sorted by name, their entries oldest first; Head is empty if there is not exactly one
	Bundles        []*Bundle       // oldest first

	byName       map[string]*Bundle
	records      []record
	flaw         error
	channelFlaws map[string]error
	repairs      map[string][]Repair // by channel
}

// Repair is a flaw of an entry that OLM does without and opm validate refuses. The Package is read without it.
type Repair struct{ Bundle, What string }

// Bundle is the bundle of that name, or nil. Every entry of a channel has one, which fails its Check if there is no blob.
func (p *Package) Bundle(name string) *Bundle { return p.byName[name] }

// Check says why nothing can be selected from the package, if that is so.
func (p *Package) Check() error { return p.flaw }

// CheckChannel says why a channel has no Head, if that is so.
func (p *Package) CheckChannel(name string) error { return p.channelFlaws[name] }

// Repairs lists what was left out of a channel's entries.
func (p *Package) Repairs(channel string) []Repair { return p.repairs[channel] }

func newPackage(name string, records []record) *Package {
	p := &Package{Name: name, records: records, byName: map[string]*Bundle{}, channelFlaws: map[string]error{}, repairs: map[string][]Repair{}}
	channels := map[string][]record{}
	for _, r := range records {
		switch r.schema {
		case declcfg.SchemaPackage:
			p.DefaultChannel = r.defaultChannel
		case declcfg.SchemaChannel:
			channels[r.name] = append(channels[r.name], r)
		case declcfg.SchemaBundle:
			p.addBundle(r)
		}
	}
	slices.SortFunc(p.Bundles, (*Bundle).Compare)
	for _, channel := range slices.Sorted(maps.Keys(channels)) {
		p.addChannel(channel, channels[channel])
	}
	p.flaw = p.validate()
	return p
}

func (p *Package) addBundle(r record) {
	switch first := p.byName[r.name]; {
	case first == nil:
		r.bundle.span = r.span
		p.Bundles = append(p.Bundles, r.bundle)
		p.byName[r.name] = r.bundle
	case first.Sum != r.bundle.Sum:
		first.flaw = errors.New("two different olm.bundle blobs have this name")
	}
}

func (p *Package) addChannel(name string, blobs []record) {
	channel := model.Channel{Name: name}
	err := blobs[0].err
	if len(blobs) > 1 {
		err = fmt.Errorf("%d olm.channel blobs have this name", len(blobs))
	}
	if err == nil {
		channel.Entries = p.readAsOLM(name, blobs[0].entries)
		channel.Head, err = head(channel.Entries)
	}
	p.Channels = append(p.Channels, channel)
	p.channelFlaws[name] = err
}

// readAsOLM gives each entry once, oldest first, without the edges that OLM ignores.
func (p *Package) readAsOLM(channel string, upstream []model.Entry) (entries []model.Entry) {
	p.sortEntries(upstream)
	for n, e := range upstream {
		b := p.byName[e.Name]
		if b == nil {
			b = &Bundle{Package: p.Name, Name: e.Name, flaw: errors.New("a channel lists it, but it has no olm.bundle blob")}
			p.byName[e.Name] = b
		}
		if n > 0 && upstream[n-1].Name == e.Name {
			if !reflect.DeepEqual(upstream[n-1], e) {
				b.flaw = fmt.Errorf("channel %s lists it twice, with different edges", channel)
			}
			continue
		}
		repairs := slices.Clone(b.repairs)
		if _, err := semver.ParseRange(e.SkipRange); e.SkipRange != "" && err != nil {
			repairs = append(repairs, fmt.Sprintf("its skipRange %q is not a version range, so it is left out, as OLM ignores it", e.SkipRange))
			e.SkipRange = ""
		}
		if slices.Contains(e.Skips, "") {
			repairs = append(repairs, "an empty name in its skips is left out")
			e.Skips = slices.DeleteFunc(slices.Clone(e.Skips), func(name string) bool { return name == "" })
		}
		for _, what := range repairs {
			p.repairs[channel] = append(p.repairs[channel], Repair{e.Name, what})
		}
		entries = append(entries, e)
	}
	return entries
}

func (p *Package) sortEntries(entries []model.Entry) {
	bundle := func(e model.Entry) *Bundle { return cmp.Or(p.byName[e.Name], &Bundle{Name: e.Name}) }
	slices.SortStableFunc(entries, func(a, b model.Entry) int { return bundle(a).Compare(bundle(b)) })
}

// head is the one entry that no other replaces or skips.
func head(entries []model.Entry) (string, error) {
	superseded := map[string]bool{}
	for _, e := range entries {
		superseded[e.Replaces] = true
		for _, skip := range e.Skips {
			superseded[skip] = true
		}
	}
	var heads []string
	for _, e := range entries {
		if !superseded[e.Name] {
			heads = append(heads, e.Name)
		}
	}
	switch {
	case len(entries) == 0:
		return "", errors.New("it has no entry")
	case len(heads) == 0:
		return "", errors.New("it has no head: its entries replace or skip each other in a cycle")
	case len(heads) > 1:
		return "", fmt.Errorf("multiple channel heads, which no entry replaces or skips: %.500s", strings.Join(heads, ", "))
	}
	return heads[0], nil
}

func (p *Package) validate() error {
	headers := 0
	for _, r := range p.records {
		switch {
		case r.schema == declcfg.SchemaPackage && r.err != nil:
			return fmt.Errorf("%s: %w", r.schema, r.err)
		case r.schema == declcfg.SchemaPackage:
			headers++
		case r.schema == declcfg.SchemaChannel && r.name == "":
			return fmt.Errorf("%s: %w", r.schema, cmp.Or(r.err, errors.New("it has no name")))
		}
	}
	switch {
	case headers != 1:
		return fmt.Errorf("it has %d olm.package blobs, and needs one", headers)
	case len(validation.IsDNS1123Label(p.Name)) > 0:
		return errors.New("opm accepts only a name of at most 63 lower-case letters, digits and dashes")
	case len(p.Channels) == 0:
		return errors.New("it has no channel")
	}
	return nil
}
