package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// Plan is what discover decided, and all that the later stages know of upstream.
type Plan struct {
	ConfigHash string // config.Config.PlanHash
	Started    time.Time
	Changed    bool
	Refresh    bool
	ResetLock  bool
	RolledBack bool // a rollback is in force, and so nothing is Changed

	// Publication is the next one, except for the digests of what rewrite builds.
	Publication *model.Publication
	Previous    Previous

	// Reused holds the keys of the images that the last publication confirmed, and Signers the keys that signed them.
	Reused  map[string]bool
	Signers []string

	Copies      []ImageCopy
	Attachments []AttachmentCopy
	Files       []model.File // to push from the workspace's blobs
	Tags        []Tag
	Base        catalogimage.Base

	// FromOriginals lists the held packages whose entries are upstream's, and so still to be rewritten.
	FromOriginals []string

	id string // the digest of its file
}

// Previous is what was published when discover ran.
type Previous struct {
	CatalogDigest, LockDigest string
	Serial                    model.Serial
	NewestLock                string // if the run ends a rollback; Serial is then that lock's

	// These come from the lock, so they are empty under --reset-lock.
	Fingerprint string
	Bundles     map[string]map[string]string // digests by package and bundle
	Changes     model.Changes
	Catalog     model.Catalog
	Effects     map[string]map[string]model.Effects // by package and bundle, of those that are built again
}

// Locks lists the locks that discover has verified.
func (p Previous) Locks() []string { return []string{p.LockDigest, p.NewestLock} }

// ImageCopy is an image to copy. Its manifests are in the workspace's blobs.
type ImageCopy struct {
	model.Image
	From       ref.Image
	FromMirror bool // upstream no longer has it
}

// AttachmentCopy is an attachment to copy. Its manifests are in the workspace's blobs.
type AttachmentCopy struct {
	model.Attachment
	From ref.Image
}

// Tag is an image's own tag. copy creates it; only publish moves it.
type Tag struct {
	Path, Tag, Digest string
	Move              bool
}

// Changes compares a publication's bundles with the previous one's.
func (p *Plan) Changes(pub *model.Publication) model.Changes {
	c := model.Changes{Previous: cmp.Or(p.Previous.Catalog.Digest, p.Previous.CatalogDigest)}
	kept := map[model.BundleID]bool{}
	for pkg, b := range pub.Bundles() {
		id := model.BundleID{Package: pkg.Name, Bundle: b.Name}
		kept[id] = true
		if digest, existed := p.Previous.Bundles[pkg.Name][b.Name]; !existed {
			c.Added = append(c.Added, id)
		} else if digest != b.Digest {
			c.Rebuilt = append(c.Rebuilt, id)
		}
	}
	for _, pkg := range slices.Sorted(maps.Keys(p.Previous.Bundles)) {
		for _, name := range slices.Sorted(maps.Keys(p.Previous.Bundles[pkg])) {
			if id := (model.BundleID{Package: pkg, Bundle: name}); !kept[id] {
				c.Dropped = append(c.Dropped, id)
			}
		}
	}
	return c
}

// Stamp gives a finished publication its changes and its place in the history.
// One that is the same as the last keeps that one's place, and so needs no new lock.
func (p *Plan) Stamp(pub *model.Publication, c *config.Config) error {
	pub.Changes = p.Changes(pub)
	for pkg, b := range pub.Bundles() {
		digest, existed := p.Previous.Bundles[pkg.Name][b.Name]
		if existed && digest != b.Digest && b.Effects().NeedsReinstall(p.Previous.Effects[pkg.Name][b.Name], c.Package(pkg.Name).CarriesEnv) {
			pub.Changes.Reinstall = append(pub.Changes.Reinstall, model.BundleID{Package: pkg.Name, Bundle: b.Name})
		}
	}
	if pub.Catalog.Digest == p.Previous.Catalog.Digest {
		pub.Changes = p.Previous.Changes
	}
	pub.Serial = model.Serial{Number: p.Previous.Serial.Number + 1, Time: p.Started, Predecessor: p.Previous.LockDigest}
	fingerprint, err := lock.Fingerprint(pub)
	if fingerprint == p.Previous.Fingerprint {
		pub.Serial = p.Previous.Serial
	}
	return err
}

// SetPrevious records the last publication.
func (p *Plan) SetPrevious(last *model.Publication) (err error) {
	previous := &p.Previous
	previous.Serial, previous.Changes, previous.Catalog = last.Serial, last.Changes, last.Catalog
	previous.Bundles = map[string]map[string]string{}
	for pkg, bundle := range last.Bundles() {
		if previous.Bundles[pkg.Name] == nil {
			previous.Bundles[pkg.Name] = map[string]string{}
		}
		previous.Bundles[pkg.Name][bundle.Name] = bundle.Digest
	}
	previous.Fingerprint, err = lock.Fingerprint(last)
	return err
}

// KeepEffects records what the last publication's bundles did, for those that the plan builds again.
func (p *Plan) KeepEffects(last *model.Publication) {
	rebuilt := map[model.BundleID]bool{}
	for pkg, b := range p.Publication.Bundles() {
		rebuilt[model.BundleID{Package: pkg.Name, Bundle: b.Name}] = b.Digest == ""
	}
	p.Previous.Effects = map[string]map[string]model.Effects{}
	for pkg, b := range last.Bundles() {
		if !rebuilt[model.BundleID{Package: pkg.Name, Bundle: b.Name}] {
			continue
		}
		if p.Previous.Effects[pkg.Name] == nil {
			p.Previous.Effects[pkg.Name] = map[string]model.Effects{}
		}
		p.Previous.Effects[pkg.Name][b.Name] = b.Effects()
	}
}

func (w Workspace) planPath() string { return w.Path(Discover, "plan.json") }

// PackagePath is the selected part of a package's upstream catalog.
func (w Workspace) PackagePath(name string) string {
	return w.Path(Discover, "catalog", catalogimage.DirName(name)+".json")
}

// OthersPath holds the catalog's blobs of no package.
func (w Workspace) OthersPath() string { return w.Path(Discover, "loose.json") }

// Reset removes the last plan and the last failures, so that no stage continues from a discover that failed.
func (w Workspace) Reset() error {
	stale := []string{w.planPath(), w.Path(Discover, "catalog"), w.OthersPath(), w.Path(Publish, resultName), w.catalogsPath()}
	for _, path := range slices.Concat(stale, w.failurePaths(), w.stageFiles("usage-")) {
		if err := os.RemoveAll(path); err != nil {
			return atomicfile.Unwritable(err)
		}
	}
	return nil
}

// HasPlan says whether discover has finished.
func (w Workspace) HasPlan() bool {
	_, err := os.Stat(w.planPath())
	return err == nil
}

// WritePlan stores the plan.
func (w Workspace) WritePlan(p *Plan) (err error) {
	p.id, err = writeJSON(w.planPath(), encodePlan(p))
	return err
}

// ReadPlan reads the plan, which must be this config's.
func (w Workspace) ReadPlan(c *config.Config) (*Plan, error) {
	var file planFile
	id, err := readJSON(w.planPath(), Discover, &file)
	if err != nil {
		return nil, err
	}
	if file.Config != c.PlanHash() || file.Lock == nil {
		return nil, fault.Advise(fmt.Errorf("%s was made with another config", w.planPath()), "run recatalog discover again, or use that config")
	}
	p, err := file.decode()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.planPath(), err)
	}
	p.id = id
	if file.Version == 1 { // it has no time, and any lock before it is number 1
		info, err := os.Stat(w.planPath())
		if err != nil {
			return nil, err
		}
		p.Started = info.ModTime().UTC().Truncate(time.Millisecond)
		if p.Previous.LockDigest != "" {
			p.Previous.Serial.Number = 1
		}
	}
	return p, nil
}
