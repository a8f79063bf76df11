package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/pipeline/plan"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/signature"
	"github.com/recatalog/recatalog/internal/transport"
)

// needs says what a command uses.
type needs struct {
	upstream, mirror bool
	push             bool
	keys             bool
	privateKey       bool
	scratch          bool // a temporary workspace, in place of the flag's
	allPackages      bool // --package filters the output, and leaves the config as it is

	export, imports bool
	importHost      string                              // of the mirror that is imported from
	choose          func(*config.Config) ([]int, error) // picks the catalogs, in place of --catalog
	starts          bool                                // it begins a run in the workspace
}

// wiring is one catalog's pipeline, with the real clients in it.
type wiring struct {
	*pipeline.Pipeline
	name        string // as --catalog takes it
	network     plan.Network
	caches      store.Source // takes the names that bundles have for a cache's images and files
	otherMirror store.Target

	label  string              // its name in the metrics
	labels []string            // those of all the config's catalogs
	ended  *pipeline.Published // set once a run has succeeded
}

// wireAll checks all that can be checked without the network, and opens a key in a KMS.
func (a *app) wireAll(ctx context.Context, n needs) ([]*wiring, error) {
	all, err := a.readConfig(n)
	if err != nil {
		return nil, err
	}
	return a.wireConfigs(ctx, all, n)
}

// wireConfigs gives the catalogs one transport, one set of keys, and the same mount hints.
func (a *app) wireConfigs(ctx context.Context, all *configs, n needs) (wired []*wiring, err error) {
	c := all.each[all.chosen[0]] // for what they share
	named, downloadHosts := []string{n.importHost}, []string{}
	for _, one := range all.each {
		named, downloadHosts = append(named, one.NamedHosts()...), append(downloadHosts, one.DownloadHosts()...)
	}
	t, err := a.newTransport(c, named)
	if err != nil {
		return nil, err
	}
	a.cleanups = append(a.cleanups, t.Close)
	a.transport.Store(t)
	var keys *signature.Keys
	if n.keys && !c.Sign.Disabled {
		if keys, err = a.loadKeys(ctx, c, n.privateKey); err != nil {
			return nil, err
		}
	}
	root, err := a.openWorkspace(all, n)
	if err != nil {
		return nil, err
	}
	keychain := registry.NewKeychain(a.Getenv)
	upstream := registry.New(t, keychain, registry.Options{PullThrough: c.PullThrough(), Files: c.Files.PullThrough, DownloadHosts: downloadHosts})
	otherMirror, caches := registry.New(t, keychain, registry.Options{}), registry.New(t, keychain, registry.Options{Cache: true, DownloadHosts: downloadHosts})
	shared := mirror.New(registry.New(t, keychain, registry.Options{Mirror: true, Push: n.push}), c.Layout(), c.Network.Concurrency)
	shared.PruneLease = cmp.Or(a.PruneLease, shared.PruneLease)
	labels := model.Convert(all.each, func(one *config.Config) string { return c.Layout().Repository.String() + "/" + one.Targets()[0] })
	if n.export {
		labels = all.names
	}
	for _, i := range all.chosen {
		p := &pipeline.Pipeline{
			Config: all.each[i], Workspace: root, Progress: a.progress,
			Upstream: upstream, Store: publication.Store{Config: all.each[i], TrustedLocks: a.flags.trustLocks, Mirror: shared.ForNextCatalog()},
			Version: a.version(), Started: time.Now().UTC().Truncate(time.Millisecond), Refresh: a.flags.refresh, ResetLock: a.flags.resetLock, Resume: a.flags.resume,
		}
		if p.Config.IsOneOfSeveral {
			p.Workspace = root.ForCatalog(all.names[i])
		}
		if keys != nil {
			if err := addKeys(keys, p, n); err != nil {
				return nil, err
			}
		}
		wired = append(wired, &wiring{Pipeline: p, name: all.names[i], network: upstream, otherMirror: otherMirror, caches: caches, label: labels[i], labels: labels})
	}
	return wired, nil
}

func (a *app) openWorkspace(all *configs, n needs) (workspace.Workspace, error) {
	root := workspace.Workspace{Dir: a.flags.workspace}
	if n.starts && len(all.each) > 1 {
		return root, root.WriteCatalogs(all.whole, model.Convert(all.chosen, func(i int) string { return all.names[i] }))
	}
	if !n.scratch {
		return root, nil
	}
	dir, err := os.MkdirTemp("", "recatalog-")
	if err != nil {
		return root, fault.Advise(err, "set TMPDIR to a writable directory")
	}
	a.cleanups = append(a.cleanups, func() { _ = os.RemoveAll(dir) })
	return workspace.Workspace{Dir: dir}, nil
}

// wireOne is for a command, or a use of one, that makes no sense for several catalogs at once.
func (a *app) wireOne(ctx context.Context, n needs, what string) (*wiring, error) {
	all, err := a.readConfig(n)
	if err != nil {
		return nil, err
	}
	if len(all.chosen) > 1 {
		return nil, needsOne(what, all.names)
	}
	wired, err := a.wireConfigs(ctx, all, n)
	if err != nil {
		return nil, err
	}
	return wired[0], nil
}

// forEachInStage runs a stage after discover. If it cannot start, as sign with a wrong password, summary says so.
func (a *app) forEachInStage(ctx context.Context, stage workspace.Stage, shard workspace.Shard, n needs, do action) error {
	n.mirror, n.push = true, true
	all, err := a.wireAll(ctx, n)
	if err == nil {
		return a.runEach(ctx, all, a.measured(stage, shard, do), nil)
	}
	root := workspace.Workspace{Dir: a.flags.workspace}
	names, _ := root.Catalogs() // err matters more, here and below
	for _, w := range append(model.Convert(names, root.ForCatalog), root) {
		_ = w.RecordFailures(stage, shard, err)
	}
	return err
}

// published is a catalog with what its tag names.
type published struct {
	*wiring
	*model.Publication
}

// readPublications is for a command whose one result covers all catalogs, and so needs them all.
func (a *app) readPublications(ctx context.Context, n needs) (all []published, err error) {
	n.mirror, n.keys = true, true
	wired, err := a.wireAll(ctx, n)
	if err != nil {
		return nil, err
	}
	for _, w := range wired {
		current, err := w.Store.Current(ctx)
		if len(wired) > 1 && errors.Is(err, publication.ErrNone) {
			err = fault.Advise(err, "publish it with recatalog run, or pick another with --catalog")
		}
		if err != nil {
			return nil, inCatalog(w, err)
		}
		all = append(all, published{w, current.Publication})
	}
	return all, nil
}

// joined is for what concerns images and files, whichever catalog has them.
func joined(all []published) *model.Publication {
	return model.Join(model.Convert(all, func(p published) *model.Publication { return p.Publication }))
}

func paths(c *config.Config, relative []string) (full []string) {
	for _, path := range relative {
		full = append(full, c.Path(path))
	}
	return full
}

func (a *app) newTransport(c *config.Config, namedHosts []string) (*transport.Client, error) {
	caFiles := paths(c, c.Network.CAFiles)
	if a.flags.caDir != "" {
		entries, err := os.ReadDir(a.flags.caDir)
		if err != nil {
			return nil, fault.Usagef("--ca-dir: %w; check the path", err)
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() { // a mounted ConfigMap keeps its own directories there
				caFiles = append(caFiles, filepath.Join(a.flags.caDir, entry.Name()))
			}
		}
	}
	policy := transport.DefaultPolicy()
	if a.Policy != nil {
		policy = *a.Policy
	}
	policy.Retries = c.Network.Retries
	return transport.New(transport.Options{
		Getenv: a.Getenv, Dial: a.Dial, UserAgent: "recatalog/" + a.version(), Policy: policy,
		// A copy holds a download and an upload, which may be with one host.
		PerHost: 2 * c.Network.Concurrency,
		Proxy:   c.Network.Proxy, NoProxy: c.Network.NoProxy, ClusterDomain: c.Cluster.Domain,
		Mirror: c.Layout().Repository.Host, UseProxy: c.Destination.UseProxy,
		CAFiles: caFiles, PlainHTTP: c.Network.PlainHTTP, AllowHosts: c.Network.AllowHosts, Named: namedHosts, Caches: c.CacheHosts(),
	})
}
