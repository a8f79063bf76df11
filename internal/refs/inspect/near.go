package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/inspect/gobinary"
)

// How many bytes of one function's code, or of data, may lie between two strings that go together.
var (
	nearHint    = distance{code: 96, data: 32}
	nearVersion = distance{code: 256, data: 32}
	inTable     = distance{code: 256, data: 256}
)

type distance struct{ code, data uint32 }

// tableSize is how many versions in a row make a table, as of upgrades or of what is supported.
const tableSize = 3

// place is one use of the string with some index.
type place struct {
	gobinary.Use
	index int
}

// places is sorted by address.
type places []place

func newPlaces(uses [][]gobinary.Use) (all places) {
	for index, list := range uses {
		for _, use := range list {
			all = append(all, place{use, index})
		}
	}
	slices.SortFunc(all, func(a, b place) int { return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.index, b.index)) })
	return all
}

func (d distance) covers(a, b gobinary.Use) bool {
	limit := d.code
	if a.Function < 0 {
		limit = d.data
	}
	return a.Function == b.Function && max(a.Address, b.Address)-min(a.Address, b.Address) <= limit
}

// around returns the nearest places before and after a use, with the index -1 for none. counts, if set, chooses among them.
func (all places) around(use gobinary.Use, limit distance, counts func(index int) bool) (before, after place) {
	first, _ := slices.BinarySearchFunc(all, use.Address, func(p place, address uint32) int { return cmp.Compare(p.Address, address) })
	search := func(at, step int) place {
		for ; at >= 0 && at < len(all) && limit.covers(use, all[at].Use); at += step {
			if counts == nil || counts(all[at].index) {
				return all[at]
			}
		}
		return place{index: -1}
	}
	return search(first-1, -1), search(first, 1)
}

// nearest is the index of the nearer of those.
func (all places) nearest(use gobinary.Use, limit distance, counts func(index int) bool) int {
	before, after := all.around(use, limit, counts)
	if before.index < 0 || after.index >= 0 && after.Address-use.Address < use.Address-before.Address {
		return after.index
	}
	return before.index
}

// addPlainNames takes a single word for a repository if a digest follows it, as in "redis", "sha256:...".
func (p *program) addPlainNames() {
	plain, names := newPlaces(model.Convert(p.plain, func(w word) []gobinary.Use { return w.uses })), newPlaces(p.nameUses)
	for _, version := range p.versions {
		for _, use := range version.uses {
			before, _ := plain.around(use, nearHint, nil)
			if !ref.IsDigest(version.text) || before.index < 0 || names.nearest(use, nearHint, nil) >= 0 {
				continue
			}
			if image, err := ref.Parse(p.plain[before.index].text); err == nil {
				c := model.Candidate{Form: model.RepositoryName, Image: image, Text: p.plain[before.index].text, Weak: true}
				p.names, p.nameUses = append(p.names, name{c, true}), append(p.nameUses, []gobinary.Use{before.Use})
			}
		}
	}
}

// addNearVersions gives each version that is in no table to the repository before it, or else to the one after it.
func (p *program) addNearVersions(found []model.Candidate, uses [][]gobinary.Use) {
	names := newPlaces(uses)
	isRepository := func(n int) bool { return found[n].Form == model.RepositoryName }
	p.eachRow(names, func(row places) {
		if p.isTable(row) {
			return
		}
		for _, at := range row {
			before, after := names.around(at.Use, nearVersion, isRepository)
			to := before.index
			if to < 0 && !p.versions[at.index].isLinked { // that one may as well be the operator's own
				to = after.index
			}
			if to >= 0 {
				found[to].Tags = append(found[to].Tags, p.versions[at.index].text)
			}
		}
	})
	for n := range found {
		found[n].Tags = highestFirst(found[n].Tags, 2*maxTags)
	}
}

// eachRow visits the uses of versions that follow one another, with no name between them.
func (p *program) eachRow(names places, visit func(places)) {
	all := newPlaces(model.Convert(p.versions, func(w word) []gobinary.Use { return w.uses }))
	for len(all) > 0 {
		size := 1
		for ; size < len(all) && inTable.covers(all[size-1].Use, all[size].Use); size++ {
			if before, _ := names.around(all[size].Use, inTable, nil); before.index >= 0 && before.Address > all[size-1].Address {
				break
			}
		}
		visit(all[:size])
		all = all[size:]
	}
}

// isTable says whether a row is one history: several versions, each higher than the last, or each lower.
func (p *program) isTable(row places) bool {
	var texts []string
	for _, at := range row {
		if w := p.versions[at.index]; isVersion(w.text) && !w.isLinked {
			texts = append(texts, w.text)
		}
	}
	texts = slices.Compact(texts)
	descending := func(a, b string) int { return compareVersions(b, a) }
	return len(texts) >= 3*tableSize || len(texts) >= tableSize && (slices.IsSortedFunc(texts, compareVersions) || slices.IsSortedFunc(texts, descending))
}

// ownVersions lists what the linker set, and the versions in the operator's own code. Of a table it lists only the highest.
func (p *program) ownVersions() (linked, versions []string) {
	for _, w := range p.versions {
		if w.isLinked && !strings.HasPrefix(w.text, "go1") {
			linked = append(linked, w.text)
		} else if len(w.uses) == 0 && isVersion(w.text) {
			versions = append(versions, w.text)
		}
	}
	p.eachRow(nil, func(row places) {
		var texts []string
		for _, at := range row {
			if w := p.versions[at.index]; isVersion(w.text) && !w.isLinked && !p.InLibrary(at.Use) {
				texts = append(texts, w.text)
			}
		}
		if p.isTable(row) {
			texts = highestFirst(texts, 1)
		}
		versions = append(versions, texts...)
	})
	return highestFirst(linked, maxVersions), highestFirst(versions, maxVersions)
}
