// Package resolve is the first step of discover: it reads the catalog, selects bundles, finds
// their images and files, and resolves each to a digest. It does not know the destination.
package resolve

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/trust"
)

// Options is what resolving works with.
type Options struct {
	Config   *config.Config
	Trust    *trust.Policy
	Upstream store.Source
	Blobs    *blobdir.Dir // takes the manifests, bundles and files
	Scratch  string       // an empty directory, which must outlive the Result's Catalog
	Meter    *progress.Meter
	Refresh  bool // resolve everything again
	Preview  bool // inspect nothing, and leave the platforms of an index under a pull limit unread; nothing can be copied then

	// RoomForLayers is how many bytes of the layers that it downloads to inspect may stay in Blobs.
	RoomForLayers int64

	// Previous is the last publication, and Stored answers for what earlier runs stored. With no destination, both are nil.
	Previous *model.Publication
	Stored   Stored

	// Receipt is set for an export, in place of Previous. It is untrusted, and has only packages: their bundles' names and hashes, channels and history.
	Receipt *model.Publication
	// Import, if set, takes the place of the config's source and selection.
	Import *Import

	// Failed is what copy and rewrite could not do with this run's earlier plans.
	Failed late.Failures
	// Inspected is what those plans found in images.
	Inspected []model.Inspection

	// CheckConfig, if set, gets the selected packages that the config gives a namespace, each with its resolved head, before
	// OnResolved gets any image. It returns, by package, why a head cannot be taken, or else an error that ends the run.
	CheckConfig func(catalogimage.Base, []model.Package) (map[string]error, error)

	// OnResolved, if set, gets each complete bundle's images, those to inspect first, so that copying need not wait for the Result.
	// Of a bundle that a rate limit stopped, it gets those that were resolved.
	OnResolved func([]*Image)
	// OnSelected, if set, gets all that is to be taken but the embedded images, before any layer is read to find those. Its error ends the run.
	OnSelected func(*Result) error
}

// Result is what to take. Its new bundles, references and images have no Path yet.
type Result struct {
	Catalog  *catalog.Catalog // upstream's, with each held package as it was published
	Source   *catalogimage.Result
	Packages []model.Package
	Images   []*Image // of every reference, so some are there twice
	Files    []File   // those of earlier publications too
	Pending  []model.Pending
	Block    config.Block // with an import's

	Verified    []model.Verification
	Attachments []Attachment
	Inspections []model.Inspection // of those Images that run an operator

	FromOriginals []string // the held packages that Catalog has as they were before they were rewritten

	Extra     []model.Reference // images.extra
	ExtraHeld bool              // one of them is missing, under onMissing: hold
	Findings  []model.Finding   // about images.extra, the config and attachments
}

// resolver is the state of one Run.
type resolver struct {
	Options
	hub       *hub // Upstream too
	catalog   *catalog.Catalog
	previous  *previous
	lostFiles map[model.File]bool // for each file of Previous, whether it is no longer stored

	imported       *previous        // Import, indexed
	withoutEntries map[string]error // its packages that cannot be read
	extraHeld      bool

	fromOriginals    map[string]map[string]*resolved // by package and name, the bundles to build again
	lostAttestations map[ref.Image]bool              // those of Failed

	// abort ends the run. It is for errors that a fallback would otherwise turn into a finding.
	abort context.CancelCauseFunc

	images        parallel.Once[ref.Image, *Image]
	downloads     parallel.Once[fileRequest, model.File]
	listings      parallel.Once[string, []string]
	verifications parallel.Once[ref.Image, struct{}]
	parsers       chan struct{} // bounds the bundles in memory
	inspector     *inspector

	mu       sync.Mutex
	bundles  map[model.BundleID]*resolved
	pending  []model.Pending
	verified map[ref.Image]model.Verification

	untrustedListed []string // the bundles of a receipt that the importing side must drop
}

// Run resolves the source at the given digest.
func Run(ctx context.Context, o Options, sourceDigest string) (*Result, error) {
	o.Config, o.Upstream = withoutDestination(o.Config), pending.Track(o.Upstream)
	r := &resolver{Options: o, previous: index(cmp.Or(o.Receipt, o.Previous)), parsers: make(chan struct{}, bundle.MaxParallel()),
		bundles: map[model.BundleID]*resolved{}, verified: map[ref.Image]model.Verification{}, fromOriginals: map[string]map[string]*resolved{}}
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	r.hub, r.lostAttestations = newHub(o.Upstream, o.Blobs), failedAttestations(o.Failed)
	r.Upstream = r.hub
	r.images.KeepErrors, r.downloads.KeepErrors, r.listings.KeepErrors, r.verifications.KeepErrors = true, true, true, true
	if o.Import != nil {
		r.importConfig()
	}
	r.inspector = newInspector(r)
	if err := r.findLostFiles(ctx); err != nil {
		return nil, err
	}
	source, err := r.readSource(ctx, sourceDigest)
	if err != nil {
		return nil, err
	}
	packages, extra, err := r.selectBundles(ctx, source.Base)
	if err != nil {
		return nil, err
	}
	result := &Result{Catalog: r.catalog, Source: source, Packages: packages, Images: extra.images, Block: r.Config.Block,
		Extra: extra.References, ExtraHeld: r.extraHeld || !extra.isComplete() && r.Config.OnMissing == config.Hold, Findings: extra.Findings, FromOriginals: slices.Sorted(maps.Keys(r.fromOriginals))}
	var kept []*resolved
	for _, pkg := range packages {
		for _, b := range pkg.Bundles {
			kept = append(kept, r.bundles[model.BundleID{Package: pkg.Name, Bundle: b.Name}])
		}
	}
	if r.OnSelected != nil {
		if err := r.OnSelected(result); err != nil {
			return nil, err
		}
	}
	r.addEmbedded(ctx, kept)
	var files []model.File
	if r.Import != nil && r.Import.IsExport() {
		var unused []*Image
		unused, files = r.unusedOfExport(ctx, packages)
		result.Images = slices.Concat(result.Images, unused)
	}
	for _, b := range kept {
		result.Images = append(result.Images, b.images...)
		files = append(files, b.files...)
	}
	result.Inspections = r.inspector.of(result.Images)
	result.Files = r.listFiles(ctx, files)
	r.addAttachments(ctx, result)
	result.Verified = r.listVerified(result)
	if len(r.untrustedListed) > 0 {
		result.Block.Bundles = union(result.Block.Bundles, r.untrustedListed)
	}
	result.Pending = pending.Sorted(r.pending)
	addRequires(r.catalog, packages)
	return result, context.Cause(ctx)
}

// addPending has every later run try the read that failed with err, if there was one.
func (r *resolver) addPending(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, pending.Of(err)...)
}

// abortIfLocal passes err on, and ends the run if it is this machine's fault.
func (r *resolver) abortIfLocal(err error) error {
	if fault.IsLocal(err) {
		r.abort(err)
	}
	return err
}

// withoutDestination removes the settings that say where things go, so that none can shape the Result.
func withoutDestination(c *config.Config) *config.Config {
	source := *c
	source.Destination, source.Files.BaseURL, source.Cluster, source.Sign = config.Destination{}, "", config.Cluster{}, config.Sign{}
	return &source
}
