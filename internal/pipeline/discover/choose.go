package discover

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/selection"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/transport"
)

// chooser selects again and again, since dropping a broken bundle or holding a
// package back changes what else is needed, until all that is kept is whole.
type chooser struct {
	*run
	request   selection.Request
	findings  map[string][]model.Finding // by package
	held      map[string]bool
	published published
	failures  fault.Collector
}

// choose returns the packages with their bundles resolved, and images.extra.
func (r *run) choose(ctx context.Context) ([]model.Package, *outcome, error) {
	c := &chooser{run: r, findings: map[string][]model.Finding{}, held: map[string]bool{}, request: selection.Request{
		Config: r.Config, History: r.past.history(), Broken: map[string]map[string]bool{}, Held: map[string]bool{}}}
	var extra *outcome
	for {
		packages, err := selection.Select(r.catalog, c.request)
		if err != nil {
			return nil, nil, err
		}
		c.examineAll(ctx, packages)
		if extra == nil {
			extra = r.extra(ctx)
			extra.Findings = append(extra.Findings, c.judge(extra)...)
		}
		broken := c.judgeAll(packages)
		if err := c.failures.Err(ctx); err != nil {
			return nil, nil, err
		}
		if len(broken) == 0 {
			packages = c.finish(ctx, packages)
			return packages, extra, c.checkNotEmpty(ctx, packages)
		}
		if err := c.setAside(ctx, broken); err != nil {
			return nil, nil, err
		}
	}
}

func (c *chooser) examineAll(ctx context.Context, packages []model.Package) {
	var fresh []*catalog.Bundle
	for _, pkg := range packages {
		for _, kept := range pkg.Bundles {
			if c.outcomes[bundleKey{pkg.Name, kept.Name}] == nil && !c.held[pkg.Name] {
				fresh = append(fresh, c.catalog.Package(pkg.Name).Bundle(kept.Name))
			}
		}
	}
	c.Meter.Expect(len(fresh))
	parallel.Each(ctx, c.Config.Network.Concurrency, fresh, func(listed *catalog.Bundle) {
		defer c.Meter.Done()
		o := c.examine(ctx, listed)
		if o.isWhole() && c.OnResolved != nil {
			c.OnResolved(o.transfers())
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.outcomes[bundleKey{listed.Package, listed.Name}] = o
	})
}

func (o *outcome) transfers() (transfers []workspace.Transfer) {
	for _, image := range o.images {
		if !image.carried {
			transfers = append(transfers, image.Transfer)
		}
	}
	return transfers
}

// judgeAll returns the bundles that onMissing forgives for being broken.
func (c *chooser) judgeAll(packages []model.Package) (broken []bundleKey) {
	for _, pkg := range packages {
		for _, kept := range pkg.Bundles {
			key := bundleKey{pkg.Name, kept.Name}
			if o := c.outcomes[key]; o != nil && !o.isWhole() && !c.held[pkg.Name] {
				broken, c.findings[pkg.Name] = append(broken, key), append(c.findings[pkg.Name], c.judge(o)...)
			}
		}
	}
	return broken
}

// judge makes each gap a failure, or a finding where onMissing forgives it.
func (c *chooser) judge(o *outcome) (findings []model.Finding) {
	for _, g := range o.gaps {
		failure := fault.New(g.what, []string{o.label}, g.err)
		if transport.KindOf(g.err) == transport.NotFound {
			failure.Next = "name a replacement under images.substitute, or choose other versions"
		}
		if g.missing && c.Config.OnMissing != config.Fail {
			findings = append(findings, model.Finding{Kind: model.Missing, Bundle: o.Name, File: g.use.File, Field: g.use.Field,
				Value: g.what, Why: failure.Cause, Next: failure.Next})
			continue
		}
		if g.missing {
			failure.Next += "; onMissing: hold or skip publishes the rest"
		}
		c.failures.Add(failure)
	}
	return findings
}

func (c *chooser) setAside(ctx context.Context, broken []bundleKey) error {
	for _, key := range broken {
		if c.request.Broken[key.pkg] == nil {
			c.request.Broken[key.pkg] = map[string]bool{}
		}
		if c.Config.OnMissing == config.Skip {
			c.request.Broken[key.pkg][key.name] = true
			c.findings[key.pkg] = append(c.findings[key.pkg], model.Finding{Kind: model.Skipped, Bundle: key.name, Why: "it is left out, since something that it needs is missing"})
		} else if err := c.hold(ctx, key.pkg); err != nil {
			return err
		}
	}
	return nil
}

func (c *chooser) hold(ctx context.Context, pkg string) error {
	if c.held[pkg] {
		return nil
	}
	c.held[pkg] = true
	if last := c.past.packages[pkg]; last != nil && len(last.Bundles) > 0 {
		c.findings[pkg] = append(c.findings[pkg], model.Finding{Kind: model.HeldBack, Why: "the package stays as it was last published, since something that it needs is missing"})
		c.request.Held[pkg] = true
		return c.published.restore(ctx, c.run, pkg)
	}
	c.findings[pkg] = append(c.findings[pkg], model.Finding{Kind: model.HeldBack, Why: "the package is not published yet, since something that it needs is missing"})
	for _, listed := range c.catalog.Package(pkg).Bundles {
		c.request.Broken[pkg][listed.Name] = true
	}
	return nil
}

// finish puts the resolved bundles into the selection, with each package's findings and history.
func (c *chooser) finish(ctx context.Context, selected []model.Package) []model.Package {
	packages := map[string]model.Package{}
	for _, pkg := range selected {
		for n, kept := range pkg.Bundles {
			key := bundleKey{pkg.Name, kept.Name}
			if c.held[pkg.Name] {
				c.outcomes[key] = c.carry(ctx, &outcome{}, c.past.bundles[key])
				if c.past.PullAs != c.mirror.Layout.PullAs.String() {
					c.outcomes[key].noteOnce(model.Warning, c.past.PullAs, "the held bundle still names the mirror by this earlier name", "keep that name working until the package is mended")
				}
			} else {
				c.outcomes[key].Reasons = kept.Reasons
			}
			pkg.Bundles[n] = c.outcomes[key].Bundle
		}
		packages[pkg.Name] = pkg
	}
	names := slices.Concat(slices.Collect(maps.Keys(packages)), slices.Collect(maps.Keys(c.findings)), slices.Collect(maps.Keys(c.past.packages)))
	slices.Sort(names)
	var all []model.Package
	for _, name := range slices.Compact(names) {
		pkg := packages[name]
		pkg.Name, pkg.Held, pkg.Findings = name, c.held[name], slices.Concat(c.findings[name], pkg.Findings)
		if pkg.History = history(pkg, c.request.History[name]); len(pkg.History)+len(pkg.Findings) > 0 {
			all = append(all, pkg)
		}
	}
	return all
}

// history adds today's bundles to those published before.
func history(pkg model.Package, before []model.Release) []model.Release {
	releases := map[string]model.Release{}
	for _, release := range before {
		releases[release.Name] = release
	}
	versions := map[string]string{}
	for _, bundle := range pkg.Bundles {
		versions[bundle.Name] = bundle.Version
	}
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			channels := slices.Sorted(slices.Values(append(slices.Clone(releases[entry.Name].Channels), channel.Name)))
			releases[entry.Name] = model.Release{Name: entry.Name, Version: versions[entry.Name], Channels: slices.Compact(channels)}
		}
	}
	return slices.SortedFunc(maps.Values(releases), func(a, b model.Release) int { return cmp.Compare(a.Name, b.Name) })
}

// checkNotEmpty keeps a run in which everything is missing, as behind a proxy that refuses all, from emptying the catalog.
func (c *chooser) checkNotEmpty(ctx context.Context, packages []model.Package) error {
	if slices.ContainsFunc(packages, func(pkg model.Package) bool { return len(pkg.Bundles) > 0 }) {
		return nil
	}
	for _, pkg := range packages {
		for _, f := range pkg.Findings {
			if f.Kind == model.Missing {
				c.failures.Add(fault.Failure{Image: f.Value, Bundles: []string{f.Bundle}, Cause: f.Why, Next: f.Next})
			}
		}
	}
	c.failures.Add(fault.New("", nil, fault.Advise(errors.New("no bundle is left to publish"), "check source.catalog and packages, and mend what is missing")))
	return c.failures.Err(ctx)
}
