package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// Plan is what discover decided, and all that the later stages know of upstream.
type Plan struct {
	header
	Config  string `json:"config"` // config.Config.PlanHash
	Changed bool   `json:"changed"`
	Refresh bool   `json:"refresh,omitempty"`

	Published     string `json:"published,omitempty"`     // the catalog's digest when discover looked
	PublishedLock string `json:"publishedLock,omitempty"` // and its lock's
	// Carried lists the keys of the images that the last publication confirmed, and Signers the keys that signed them.
	Carried []string `json:"carried,omitempty"`
	Signers []string `json:"signers,omitempty"`

	Copies []Transfer        `json:"copies,omitempty"`
	Files  []model.File      `json:"files,omitempty"` // to push from the blob store
	Tags   []Tag             `json:"tags,omitempty"`
	Base   catalogimage.Base `json:"base"`

	// Lock is the next lock, but for the digests of what rewrite builds.
	Lock *model.Publication `json:"lock"`
	// Previous is what the last publication's bundles and changes were.
	Previous Previous `json:"previous"`

	id string
}

// Previous is what rewrite compares its work with.
type Previous struct {
	Bundles map[string]map[string]string `json:"bundles,omitempty"` // digests by package and bundle
	Changes model.Changes                `json:"changes"`
	Catalog model.Catalog                `json:"catalog,omitzero"`
}

// Transfer is an image to copy. Its manifests are in the blob store.
type Transfer struct {
	model.Image
	From       ref.Image `json:"from"`
	FromMirror bool      `json:"fromMirror,omitempty"` // upstream has lost it
}

// Tag is an image's own tag. copy creates it; only publish moves it.
type Tag struct {
	Path   string `json:"path"`
	Tag    string `json:"tag"`
	Digest string `json:"digest"`
	Move   bool   `json:"move,omitempty"`
}

// CarriedKeys is Carried as a set.
func (p *Plan) CarriedKeys() map[string]bool {
	keys := make(map[string]bool, len(p.Carried))
	for _, key := range p.Carried {
		keys[key] = true
	}
	return keys
}

// Changes compares a lock's bundles with the last publication's.
func (p *Plan) Changes(l *model.Publication) model.Changes {
	c := model.Changes{Previous: p.Published}
	kept := map[model.BundleID]bool{}
	for pkg, b := range l.Bundles() {
		change := model.BundleID{Package: pkg.Name, Bundle: b.Name}
		kept[change] = true
		if digest, was := p.Previous.Bundles[pkg.Name][b.Name]; !was {
			c.Added = append(c.Added, change)
		} else if digest != b.Digest {
			c.Rebuilt = append(c.Rebuilt, change)
		}
	}
	for _, pkg := range slices.Sorted(maps.Keys(p.Previous.Bundles)) {
		for _, name := range slices.Sorted(maps.Keys(p.Previous.Bundles[pkg])) {
			if change := (model.BundleID{Package: pkg, Bundle: name}); !kept[change] {
				c.Dropped = append(c.Dropped, change)
			}
		}
	}
	return c
}

func (w Workspace) planPath() string { return w.Path(Discover, "plan.json") }

// PackagePath is the selected part of a package's upstream catalog.
func (w Workspace) PackagePath(name string) string {
	return w.Path(Discover, "catalog", catalogimage.FolderName(name)+".json")
}

// OthersPath holds the catalog's blobs of no package.
func (w Workspace) OthersPath() string { return w.Path(Discover, "loose.json") }

// Begin forgets the last plan and the last failures, so that no stage goes on from a discover that failed.
func (w Workspace) Begin() error {
	stale := []string{w.planPath(), w.Path(Discover, "catalog"), w.OthersPath(), w.Path(Publish, resultFile)}
	for _, path := range append(stale, w.failurePaths()...) {
		if err := os.RemoveAll(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unwritable(err)
		}
	}
	return nil
}

// WritePlan stores the plan.
func (w Workspace) WritePlan(p *Plan) error {
	p.Version = Version
	if err := writeJSON(w.planPath(), p); err != nil {
		return err
	}
	raw, err := os.ReadFile(w.planPath())
	p.id = ref.Digest(raw)
	return err
}

// ReadPlan reads the plan, which must be this config's.
func (w Workspace) ReadPlan(c *config.Config) (*Plan, error) {
	var p Plan
	raw, err := readJSON(w.planPath(), Discover, &p)
	if err != nil {
		return nil, err
	}
	if p.Config != c.PlanHash() || p.Lock == nil {
		return nil, fault.Advise(fmt.Errorf("%s was made with another config", w.planPath()), "run recatalog discover again, or use that config")
	}
	p.id = ref.Digest(raw)
	return &p, nil
}
