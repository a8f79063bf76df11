package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"
)

// Requirement is one dependency of a bundle. As in OLM, it is a test that some other bundle must pass.
type Requirement struct {
	pkg      string
	versions semver.Range
	feature  string // an API or a label

	all, anyOf, none []Requirement

	text        string
	unsupported bool // a CEL rule, or one that cannot be read
}

// String names what is required, as in "package etcd >=1.0.0".
func (r Requirement) String() string { return r.text }

// NamesPackage says whether only one package can meet r.
func (r Requirement) NamesPackage() bool {
	return r.pkg != "" || slices.ContainsFunc(r.all, Requirement.NamesPackage)
}

// Names says whether r asks for that package by name.
func (r Requirement) Names(pkg string) bool {
	return r.pkg == pkg || slices.ContainsFunc(slices.Concat(r.all, r.anyOf), func(part Requirement) bool { return part.Names(pkg) })
}

// Parts are the members of an "all" constraint.
func (r Requirement) Parts() []Requirement { return r.all }

// Unsupported says whether r holds a rule that MetBy cannot evaluate, and treats as not met.
func (r Requirement) Unsupported() bool {
	return r.unsupported || slices.ContainsFunc(slices.Concat(r.all, r.anyOf), Requirement.Unsupported)
}

// OnlyForbids says whether r rules bundles out and asks for none.
func (r Requirement) OnlyForbids() bool {
	requires := func(part Requirement) bool { return !part.OnlyForbids() }
	return len(r.none) > 0 || len(r.all) > 0 && !slices.ContainsFunc(r.all, requires) ||
		slices.ContainsFunc(r.anyOf, Requirement.OnlyForbids)
}

// MetBy says whether b passes the test.
func (r Requirement) MetBy(b *Bundle) bool {
	met := func(part Requirement) bool { return part.MetBy(b) }
	switch {
	case r.pkg != "":
		return b.Package == r.pkg && b.HasSemver && r.versions(b.Semver)
	case r.feature != "":
		return slices.Contains(b.provides, r.feature)
	case len(r.all) > 0:
		return !slices.ContainsFunc(r.all, func(part Requirement) bool { return !met(part) })
	case len(r.none) > 0:
		return !slices.ContainsFunc(r.none, met)
	}
	return slices.ContainsFunc(r.anyOf, met)
}

// maxConstraint is the size in bytes above which OLM refuses a constraint.
const maxConstraint = 128 << 10

const labelRequired = "olm.label.required"

// constraint is the value of olm.constraint, read more leniently than the api module does.
type constraint struct {
	Package *struct {
		property.PackageRequired
		Name string // OLM's documentation uses this key for packageName
	}
	GVK           *property.GVK
	All, Any, Not *struct{ Constraints []constraint }
	CEL           *struct{ Rule string }
}

func (b *Bundle) readDependency(p property.Property) {
	var c constraint
	var label struct{ Label string }
	var err error
	switch p.Type {
	case property.TypeGVK:
		err = json.Unmarshal(p.Value, &c.GVK)
		if err == nil && c.GVK != nil {
			b.provides = append(b.provides, c.requirement().feature)
		}
		return
	case "olm.label":
		err = json.Unmarshal(p.Value, &label)
		if err == nil {
			b.provides = append(b.provides, "label "+label.Label)
		}
		return
	case labelRequired:
		err = json.Unmarshal(p.Value, &label)
		if err == nil {
			b.Requires = append(b.Requires, feature("label "+label.Label))
			return
		}
	case property.TypePackageRequired:
		err = json.Unmarshal(p.Value, &c.Package)
	case property.TypeGVKRequired:
		err = json.Unmarshal(p.Value, &c.GVK)
	case property.TypeConstraint:
		err = json.Unmarshal(p.Value, &c)
	default:
		return
	}
	b.HasDependencies = b.HasDependencies || p.Type != labelRequired
	if err != nil || len(p.Value) > maxConstraint {
		c = constraint{}
	}
	b.Requires = append(b.Requires, c.requirement())
}

func feature(name string) Requirement { return Requirement{feature: name, text: name} }

func (c constraint) requirement() Requirement {
	var r Requirement
	switch {
	case c.GVK != nil:
		return feature(fmt.Sprintf("API %s/%s %s", c.GVK.Group, c.GVK.Version, c.GVK.Kind))
	case c.Package != nil:
		name := cmp.Or(c.Package.PackageName, c.Package.Name)
		r.text = strings.TrimSpace("package " + name + " " + c.Package.VersionRange)
		versions, err := semver.ParseRange(c.Package.VersionRange)
		r.unsupported = err != nil || versions == nil
		if !r.unsupported {
			r.pkg, r.versions = name, versions
		}
	case c.All != nil:
		r.all, r.text = compound("all", c.All.Constraints)
	case c.Any != nil:
		r.anyOf, r.text = compound("one", c.Any.Constraints)
	case c.Not != nil:
		r.none, r.text = compound("none", c.Not.Constraints)
	case c.CEL != nil:
		r.unsupported = true
		r.text = "CEL rule " + c.CEL.Rule
	default:
		r.unsupported = true
		r.text = "a dependency of unknown form"
	}
	return r
}

func compound(word string, members []constraint) (parts []Requirement, text string) {
	var texts []string
	for _, member := range members {
		part := member.requirement()
		parts = append(parts, part)
		texts = append(texts, part.text)
	}
	return parts, word + " of (" + strings.Join(texts, ", ") + ")"
}
