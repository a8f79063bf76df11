package selection

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// IsProblem says whether a finding is about something that the config selects and upstream cannot give.
// Select has gone on without it; whether to hold its package back is up to the caller.
func IsProblem(f model.Finding) bool { return f.Kind == model.Unusable || f.Kind == model.Withdrawn }

const publishTheRest = "; onMissing: hold or skip publishes the rest"

func (s *selector) report(pkg string, f model.Finding) {
	if !slices.Contains(s.problems[pkg], f) {
		s.problems[pkg] = append(s.problems[pkg], f)
	}
}

// unusable reports a flaw of upstream's. instead is how the config can avoid it.
func (s *selector) unusable(pkg string, f model.Finding, instead string) {
	f.Kind, f.Next = model.Unusable, "ask the catalog's publisher to fix it, or "+instead
	s.report(pkg, f)
}

// failures lists what is unusable, if onMissing makes that fail the run.
func (s *selector) failures() error {
	var list fault.List
	for _, pkg := range slices.Sorted(maps.Keys(s.problems)) {
		for _, f := range s.problems[pkg] {
			if f.Kind == model.Unusable && s.Config.OnMissing == config.Fail {
				list = append(list, fault.Failure{Cause: f.Why, Next: f.Next + publishTheRest})
			}
		}
	}
	if len(list) == 0 {
		return nil
	}
	return list
}

// withdrawn reports that upstream has lost what was published.
// Under onMissing: fail, that is an error if the config cannot do without it.
func (s *selector) withdrawn(pkg, what, next string, required bool) {
	why := what + " was published before but is no longer in the source catalog"
	s.report(pkg, model.Finding{Kind: model.Withdrawn, Why: why, Next: next})
	if required && s.Config.OnMissing == config.Fail {
		s.configErrorf("%s; %s%s", why, next, publishTheRest)
	}
}

func (s *selector) valid(p *catalog.Package) bool {
	err := p.Check()
	if err != nil {
		s.unusable(p.Name, model.Finding{Why: fmt.Sprintf("package %s is invalid in the source catalog: %v", p.Name, err)}, s.howToDrop())
	}
	return err == nil
}

func (s *selector) howToDrop() string {
	if len(s.Config.Packages) == 0 {
		return "list the package under excludePackages"
	}
	return "remove the package from packages"
}

// findFlawed reports the kept bundles that opm validate would refuse, and returns what to select again without.
func (s *selector) findFlawed() (flawed []*catalog.Bundle) {
	for _, ps := range s.selections {
		if ps.held {
			continue
		}
		flaws := ps.flaws()
		for _, b := range ps.bundles() {
			if flaws[b] == nil {
				continue
			}
			why := fmt.Sprintf("bundle %s of package %s is invalid in the source catalog: %v", b.Name, ps.Name, flaws[b])
			s.unusable(ps.Name, model.Finding{Bundle: b.Name, Why: why}, "choose other versions")
			flawed = append(flawed, b)
		}
		// One more pass then does, however many there are.
		for _, g := range ps.graphs {
			for _, n := range g.nodes {
				if len(flaws) > 0 && n.bundle.Check() != nil {
					flawed = append(flawed, n.bundle)
				}
			}
		}
	}
	return flawed
}

// flaws checks the kept bundles. Of two with one version, it blames the one that is further from a head.
func (ps *packageSelection) flaws() map[*catalog.Bundle]error {
	flaws := map[*catalog.Bundle]error{}
	byVersion := map[string]*catalog.Bundle{}
	for _, sub := range ps.kept() {
		for _, n := range slices.Concat(sub.chain, sub.nodes()) {
			b := n.bundle
			first := cmp.Or(byVersion[b.FullVersion()], b)
			switch {
			case b.Check() != nil:
				flaws[b] = b.Check()
			case first != b:
				flaws[b] = fmt.Errorf("%s has version %s too, and opm accepts only one of them", first.Name, b.FullVersion())
			default:
				byVersion[b.FullVersion()] = b
			}
		}
	}
	return flaws
}
