package cli

import (
	"cmp"
	"context"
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
	importHost      string // of the mirror that is imported from
}

// wiring is a pipeline with the real clients in it.
type wiring struct {
	*pipeline.Pipeline
	network     plan.Network
	caches      store.Source // takes the names that bundles have for a cache's images and files
	otherMirror store.Target
}

// wire checks all that can be checked without the network, and opens a key in a KMS.
func (a *app) wire(ctx context.Context, n needs) (*wiring, error) {
	c, err := a.readConfig(n)
	if err != nil {
		return nil, err
	}
	t, err := a.newTransport(c, n.importHost)
	if err != nil {
		return nil, err
	}
	a.cleanups = append(a.cleanups, t.Close)
	a.transport.Store(t)
	keychain := registry.NewKeychain(a.Getenv)
	upstream := registry.New(t, keychain, registry.Options{PullThrough: c.PullThrough(), Files: c.Files.PullThrough, DownloadHosts: c.DownloadHosts()})
	target := registry.New(t, keychain, registry.Options{Mirror: true, Push: n.push})
	p := &pipeline.Pipeline{
		Config: c, Workspace: workspace.Workspace{Dir: a.flags.workspace}, Progress: a.progress,
		Upstream: upstream, Store: publication.Store{Config: c, TrustedLocks: a.flags.trustLocks, Mirror: mirror.New(target, c.Layout(), c.Network.Concurrency)},
		Version: a.version(), Started: time.Now().UTC().Truncate(time.Millisecond), Refresh: a.flags.refresh, ResetLock: a.flags.resetLock, Resume: a.flags.resume,
	}
	p.Store.Mirror.PruneLease = cmp.Or(a.PruneLease, p.Store.Mirror.PruneLease)
	w := &wiring{Pipeline: p, network: upstream, otherMirror: registry.New(t, keychain, registry.Options{}),
		caches: registry.New(t, keychain, registry.Options{Cache: true, DownloadHosts: c.DownloadHosts()})}
	if n.keys && !c.Sign.Disabled {
		if err := a.addKeys(ctx, p, n); err != nil {
			return nil, err
		}
	}
	if n.scratch {
		dir, err := os.MkdirTemp("", "recatalog-")
		if err != nil {
			return nil, fault.Advise(err, "set TMPDIR to a writable directory")
		}
		p.Workspace.Dir = dir
		a.cleanups = append(a.cleanups, func() { _ = os.RemoveAll(dir) })
	}
	return w, nil
}

// wireStage wires a stage after discover. If it cannot start, as sign with a wrong password, summary says so.
func (a *app) wireStage(ctx context.Context, stage workspace.Stage, shard workspace.Shard, n needs) (*wiring, error) {
	n.mirror, n.push = true, true
	w, err := a.wire(ctx, n)
	if err != nil {
		_ = workspace.Workspace{Dir: a.flags.workspace}.RecordFailures(stage, shard, err) // err matters more
	}
	return w, err
}

// readPublication wires a command that reads what is published.
func (a *app) readPublication(ctx context.Context, n needs) (*wiring, *model.Publication, error) {
	n.mirror, n.keys = true, true
	w, err := a.wire(ctx, n)
	if err != nil {
		return nil, nil, err
	}
	current, err := w.Store.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	return w, current.Publication, nil
}

func paths(c *config.Config, relative []string) (full []string) {
	for _, path := range relative {
		full = append(full, c.Path(path))
	}
	return full
}

func (a *app) newTransport(c *config.Config, namedHosts ...string) (*transport.Client, error) {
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
		CAFiles: caFiles, PlainHTTP: c.Network.PlainHTTP, AllowHosts: c.Network.AllowHosts, Named: append(c.NamedHosts(), namedHosts...), Caches: c.CacheHosts(),
	})
}
