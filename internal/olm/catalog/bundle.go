package catalog

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/blang/semver/v4"
	json "github.com/go-json-experiment/json/v1"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"
)

// Bundle is what selection needs to know of an olm.bundle blob.
type Bundle struct {
	Package   string
	Name      string
	Version   string
	Semver    semver.Version
	HasSemver bool // false if Version cannot be read, which puts the bundle in no range
	Image     string
	Related   []string // the images of relatedImages, as written
	Requires  []Requirement
	Sum       [sha256.Size]byte // of the full blob

	// HasMetadata says whether the entry holds a copy of the CSV, from which OLM's package server lists a channel's head.
	HasMetadata bool
	// HasDependencies leaves out required labels, which OLM v1 ignores.
	HasDependencies bool

	provides          []string // in the form of Requirement.feature
	release           declcfg.Release
	packageProperties []property.Property // its olm.package properties, of which there must be exactly one
	hasObjectRefs     bool
	repairs           []string
	span              span

	flaw      error
	validated sync.Once
}

func newBundle(stripped []byte) *Bundle {
	var blob declcfg.Bundle
	err := json.Unmarshal(stripped, &blob)
	b := &Bundle{Package: blob.Package, Name: blob.Name, Image: blob.Image}
	for _, related := range blob.RelatedImages {
		b.Related = append(b.Related, related.Image)
	}
	hasObjects := false
	for n, p := range blob.Properties {
		switch p.Type {
		case property.TypePackage:
			b.readVersion(p)
		case property.TypeCSVMetadata:
			b.HasMetadata = true
			blob.Properties[n].Value = []byte("{}") // slow to parse, so Entry.Manifests checks those that are used
		case property.TypeBundleObject:
			var value struct{ Ref string }
			_ = json.Unmarshal(p.Value, &value) // property.Parse reports it
			b.hasObjectRefs = b.hasObjectRefs || value.Ref != ""
			b.HasMetadata, hasObjects = true, true
		default:
			b.readDependency(p)
		}
	}
	_, propertyErr := property.Parse(blob.Properties)
	b.flaw = cmp.Or(err, propertyErr)
	if b.flaw == nil && b.Image == "" && !hasObjects {
		b.flaw = errors.New("it has neither an image nor an olm.bundle.object")
	}
	return b
}

// readVersion is lenient, so that a range can tell whether a bundle with an invalid version matters. Check reports it.
func (b *Bundle) readVersion(p property.Property) {
	var declared property.Package
	_ = json.Unmarshal(p.Value, &declared)
	version, err := semver.ParseTolerant(declared.Version)
	b.Version, b.Semver, b.HasSemver = declared.Version, version, err == nil
	b.release, _ = declcfg.NewRelease(declared.Release)
	b.packageProperties = append(b.packageProperties, p)
}

// Check says why the bundle cannot be published, if that is so.
// An invalid image is left to the stage that fetches it.
func (b *Bundle) Check() error {
	b.validated.Do(func() {
		if b.flaw != nil {
			return
		}
		const channel = "any"
		b.flaw = validate(declcfg.DeclarativeConfig{
			Packages: []declcfg.Package{{Name: b.Package, DefaultChannel: channel}},
			Channels: []declcfg.Channel{{Package: b.Package, Name: channel, Entries: []declcfg.ChannelEntry{{Name: b.Name}}}},
			Bundles:  []declcfg.Bundle{{Package: b.Package, Name: b.Name, Image: "unchecked", Properties: slices.Clone(b.packageProperties)}},
		})
	})
	return b.flaw
}

// FullVersion is the version with its release. opm lets only one bundle of a package have it.
func (b *Bundle) FullVersion() string {
	return strings.TrimSuffix(b.Version+"-"+b.release.String(), "-")
}

// Compare orders bundles from the oldest to the newest.
func (b *Bundle) Compare(other *Bundle) int {
	return cmp.Or(b.Semver.Compare(other.Semver), b.release.Compare(other.release),
		cmp.Compare(len(b.Version), len(other.Version)), cmp.Compare(b.Version, other.Version), // build 9 before build 10
		cmp.Compare(b.Name, other.Name))
}
