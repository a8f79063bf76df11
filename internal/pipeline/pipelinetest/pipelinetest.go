// Package pipelinetest is the set-up that the stages' tests share: an upstream
// and a mirror in temporary directories, and the stages wired to them.
package pipelinetest

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/runs"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/pipeline/copy"
	"github.com/recatalog/recatalog/internal/pipeline/discover"
	"github.com/recatalog/recatalog/internal/pipeline/publish"
	"github.com/recatalog/recatalog/internal/pipeline/rewrite"
	"github.com/recatalog/recatalog/internal/pipeline/sign"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/signature"
)

// Names in the mirror of a new Env.
const (
	Repository = "mirror.example.com/olm"
	CatalogTag = Repository + "/catalog:latest"
)

// Env is one test's world. Its source is a directory, and its config takes every version.
// Each stage gets a new mirror.Mirror, as it does in a process of its own.
type Env struct {
	Config           *config.Config
	Workspace        workspace.Workspace
	Upstream, Mirror *Store
	Keys             *Keys
	Refresh          bool

	t       *testing.T
	bundles []sandbox.Bundle
	minutes int
}

// New makes an Env whose catalog has the operators.
func New(t *testing.T, operators ...sandbox.Operator) *Env {
	t.Helper()
	c := config.Defaults()
	c.Dir, c.Source.Catalog, c.Destination.Repository, c.Versions = t.TempDir(), "catalog", Repository, "all"
	c.Images.Inspect = false // a Store's layers are plain texts, with no files to read
	e := &Env{Config: c, Workspace: workspace.Workspace{Dir: t.TempDir()}, Upstream: NewStore(t), Mirror: NewStore(t),
		Keys: &Keys{Key: "first-key", signers: map[signature.Subject][]string{}}, t: t}
	e.Keys.mirror = e.Mirror
	e.Add(operators...)
	return e
}

// Add puts operators upstream and into the catalog. Each has the bundle image quay.io/<package>/bundle:v<version>,
// and runs quay.io/<package>/operator:v<version> unless it says otherwise. That default image is put
// upstream too; all others are the caller's to put.
func (e *Env) Add(operators ...sandbox.Operator) {
	e.t.Helper()
	for _, o := range operators {
		b := sandbox.Bundle{Package: o.Package, Name: o.Package + ".v" + o.Version, Version: o.Version,
			Image: "quay.io/" + o.Package + "/bundle:v" + o.Version, Files: o.Files(e.t)}
		content := bundle.Bundle{Files: map[string][]byte{}, Family: oci.FamilyOf(types.OCIManifestSchema1)}
		for name, text := range b.Files {
			content.Files[name] = []byte(text)
		}
		manifest, blobs, err := content.Build()
		expect.NoError(e.t, err)
		e.Upstream.Put(b.Image, manifest, blobs...)
		if o.Image == "" {
			e.Upstream.PutImage("quay.io/" + o.Package + "/operator:v" + o.Version)
		}
		e.bundles = append(e.bundles, b)
	}
	sandbox.Catalog{Bundles: e.bundles}.Files(e.t).Write(e.t, filepath.Join(e.Config.Dir, "catalog"))
}

// Store is the destination, as a stage that has just started sees it.
func (e *Env) Store() publication.Store {
	m := mirror.New(e.Mirror, e.Config.Layout(), e.Config.Network.Concurrency)
	m.Recheck = e.Refresh
	s := publication.Store{Config: e.Config, Mirror: m}
	if !e.Config.Sign.Disabled {
		s.Verifier = e.Keys
	}
	return s
}

// Now is a clock that gains a minute each time that it is read.
func (e *Env) Now() time.Time {
	e.minutes++
	return time.Date(2026, 1, 1, 0, e.minutes, 0, 0, time.UTC)
}

// DiscoverStage wires the discover stage.
func (e *Env) DiscoverStage() *discover.Stage {
	return &discover.Stage{Config: e.Config, Workspace: e.Workspace, Upstream: e.Upstream, Store: e.Store(), Meter: &progress.Meter{}, Started: e.Now(), Refresh: e.Refresh}
}

// CopyStage wires the copy stage.
func (e *Env) CopyStage() *copy.Stage {
	return copy.New(e.Upstream, e.Store().Mirror, e.Workspace.Blobs(), &progress.Meter{}, e.Config.Network.Concurrency)
}

// RewriteStage wires the rewrite stage.
func (e *Env) RewriteStage() *rewrite.Stage {
	return &rewrite.Stage{Config: e.Config, Workspace: e.Workspace, Mirror: e.Store().Mirror, Meter: &progress.Meter{}}
}

// SignStage wires the sign stage.
func (e *Env) SignStage() *sign.Stage {
	return &sign.Stage{Store: e.Store(), Signer: e.Keys, Meter: &progress.Meter{}}
}

// PublishStage wires the publish stage.
func (e *Env) PublishStage() publish.Stage {
	return publish.Stage{Workspace: e.Workspace, Store: e.Store(), Meter: &progress.Meter{}}
}

// Discover runs discover, which must succeed.
func (e *Env) Discover() *workspace.Plan {
	e.t.Helper()
	discovered, err := e.DiscoverStage().Run(e.t.Context())
	expect.NoError(e.t, err)
	return discovered
}

// ThroughRewrite runs discover, copy and rewrite, which must succeed.
func (e *Env) ThroughRewrite() (*workspace.Plan, *model.Publication) {
	e.t.Helper()
	discovered := e.Discover()
	_, err := e.CopyStage().Run(e.t.Context(), discovered, workspace.Unsharded())
	expect.NoError(e.t, err)
	pub, err := e.RewriteStage().Run(e.t.Context(), discovered)
	expect.NoError(e.t, err)
	return discovered, pub
}

// ThroughSign runs the stages before publish, which must succeed.
func (e *Env) ThroughSign() (*workspace.Plan, *model.Publication) {
	e.t.Helper()
	discovered, pub := e.ThroughRewrite()
	_, err := e.SignStage().Run(e.t.Context(), discovered, pub)
	expect.NoError(e.t, err)
	return discovered, pub
}

// Publish runs every stage, which must succeed, and then forgets the calls that they made.
func (e *Env) Publish() *model.Publication {
	e.t.Helper()
	discovered, pub := e.ThroughSign()
	expect.NoError(e.t, runs.Record(e.t.Context(), e.Store().Mirror, runs.Run{Catalog: e.Store().Name(), Started: discovered.Started}))
	_, err := e.PublishStage().Run(e.t.Context(), discovered, pub)
	expect.NoError(e.t, err)
	e.Upstream.ClearCalls()
	e.Mirror.ClearCalls()
	e.Keys.TakeCalls()
	return pub
}
