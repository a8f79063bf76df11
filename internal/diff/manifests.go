package diff

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"
	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// maxSteps bounds the fields and permissions of one bundle, which aliases and lists of lists can multiply.
const maxSteps = 1_000_000

var errTooMany = fmt.Errorf("it has more than %d fields and permissions", maxSteps)

// manifests is what a reviewer needs of a bundle's objects.
type manifests struct {
	permissions permissions
	crds        map[string]definition
	steps       int
}

func (m *manifests) step() bool {
	m.steps++
	return m.steps <= maxSteps
}

func readManifests(ctx context.Context, b *model.Bundle, o Options) (*manifests, error) {
	m := &manifests{permissions: permissions{}, crds: map[string]definition{}}
	if b == nil {
		return m, nil
	}
	if b.Digest == "" {
		return nil, errors.New("it has no image")
	}
	files, err := o.Files(ctx, b)
	if err != nil {
		return nil, err
	}
	dirs := bundle.DirsOf(files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !dirs.IsManifest(name) {
			continue
		}
		file, err := splice.Parse(ctx, files[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, object := range file.Docs {
			m.add(object)
		}
	}
	if m.steps > maxSteps {
		return nil, errTooMany
	}
	return m, nil
}

func (m *manifests) add(object *yaml.Node) {
	switch kind := splice.Text(object, "kind"); kind {
	case "CustomResourceDefinition":
		m.addCRD(object)
	case "ClusterServiceVersion":
		m.addCSV(object)
	case "ClusterRole", "Role":
		m.addRole(kind, object)
	case "ClusterRoleBinding", "RoleBinding":
		m.addBinding(kind, object)
	}
}

// comparison is a bundle, and the one of the earlier publication that a cluster would run in its place. That is nil for a new package.
type comparison struct {
	before, after *model.Bundle
	isHead        bool // so what it lacks is gone, and not just still to come
}

// comparisons covers every bundle that a cluster may pass through, and a head that has moved back.
func (p *packagePair) comparisons() (all []comparison) {
	for _, b := range p.after.Bundles {
		old := bundleOf(p.before, b.Name)
		c := comparison{before: old, after: b}
		var followed string // the earlier head of its channel
		for _, channel := range p.after.Channels {
			head := headOf(p.before, channel.Name)
			isListed := slices.ContainsFunc(channel.Entries, func(e model.Entry) bool { return e.Name == b.Name })
			isNewHead := channel.Head == b.Name && head != b.Name
			c.isHead = c.isHead || channel.Head == b.Name
			if head != "" && (isNewHead || isListed && old == nil && followed == "") {
				followed = head
			}
		}
		switch {
		case followed != "":
			c.before = bundleOf(p.before, followed)
		case old == nil && len(p.before.Bundles) > 0:
			c.before = p.before.Head()
		case old != nil && old.SourceDigest == b.SourceDigest:
			continue
		}
		all = append(all, c)
	}
	return all
}

// isOlder holds for a bundle that was added below the head. Its CRDs differ from the head's only by being older.
func (c comparison) isOlder() bool {
	if c.isHead || c.before == nil {
		return false
	}
	before, _ := semver.ParseTolerant(c.before.Version)
	after, _ := semver.ParseTolerant(c.after.Version)
	return after.LT(before)
}

func (d *Diff) addManifests(ctx context.Context, pairs []*packagePair, o Options) error {
	results := make([]Diff, len(pairs))
	var jobs []func()
	count := 0
	for n, p := range pairs {
		all := p.comparisons()
		count += len(all)
		if len(all) > 0 && o.MaxBundles > 0 && count > o.MaxBundles {
			count -= len(all)
			results[n].NotCompared = model.Convert(all, func(c comparison) NotCompared {
				return NotCompared{p.after.Name, c.after.Name, fmt.Sprintf("a report compares up to %d bundles, and recatalog diff all", o.MaxBundles)}
			})
		} else if len(all) > 0 {
			jobs = append(jobs, func() { results[n].comparePackage(ctx, p.after.Name, all, o) })
		}
	}
	parallel.Run(ctx, bundle.MaxParallel(), jobs)
	for _, r := range results {
		d.RBAC, d.CRDs, d.NotCompared = append(d.RBAC, r.RBAC...), append(d.CRDs, r.CRDs...), append(d.NotCompared, r.NotCompared...)
	}
	return context.Cause(ctx)
}

// comparePackage names each change once, with the oldest bundle that has it.
func (d *Diff) comparePackage(ctx context.Context, pkg string, all []comparison, o Options) {
	var earlier parallel.Once[*model.Bundle, *manifests]
	earlier.KeepErrors = true
	seen := map[string]bool{}
	isNew := func(change Change, text string) bool {
		was := seen[string(change)+text]
		seen[string(change)+text] = true
		return !was
	}
	for _, c := range all {
		after, err := readManifests(ctx, c.after, o)
		var before *manifests
		if err == nil {
			before, err = earlier.Do(ctx, c.before, func() (*manifests, error) { return readManifests(ctx, c.before, o) })
			if err != nil {
				err = fmt.Errorf("%s, which it follows, cannot be read: %w", c.before.Name, err)
			}
		}
		if err != nil {
			d.NotCompared = append(d.NotCompared, NotCompared{pkg, c.after.Name, fault.Of(err)[0].Cause})
			continue
		}
		rules := after.permissions.beyond(before.permissions, Added)
		if c.isHead {
			rules = append(rules, before.permissions.beyond(after.permissions, Removed)...)
		}
		for _, rule := range rules {
			rule.Package, rule.Bundle = pkg, c.after.Name
			if isNew(rule.Change, rule.String()) {
				d.RBAC = append(d.RBAC, rule)
			}
		}
		if c.isOlder() {
			continue
		}
		for _, crd := range compareCRDs(before.crds, after.crds) {
			crd.Package, crd.Bundle = pkg, c.after.Name
			if isNew(crd.Change, crd.String()) {
				d.CRDs = append(d.CRDs, crd)
			}
		}
	}
}
