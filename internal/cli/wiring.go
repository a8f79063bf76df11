package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/olm/selection"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/refs/repoint"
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
}

// wiring is the config and the clients that a command works with.
type wiring struct {
	config    *config.Config
	workspace workspace.Workspace
	transport *transport.Client
	upstream  *registry.Client
	store     publication.Store
	display   *progress.Display

	// close ends the progress display and removes a temporary workspace; it is called before results are printed, and again at the end.
	close func()
}

// wire checks all that can be checked without the network.
func (a *app) wire(n needs) (*wiring, error) {
	c, err := a.readConfig(n)
	if err != nil {
		return nil, err
	}
	w := &wiring{config: c, workspace: workspace.Workspace{Dir: a.flags.workspace}}
	if w.transport, err = a.newTransport(c, func(line string) { w.display.Note(line) }); err != nil {
		return nil, err
	}
	keychain := registry.NewKeychain(a.Getenv)
	w.upstream = registry.New(w.transport, keychain, registry.Options{PullThrough: c.PullThrough()})
	client := registry.New(w.transport, keychain, registry.Options{Mirror: true, Push: n.push})
	w.store = publication.Store{Config: c, Mirror: mirror.New(client, c.Layout(), c.Network.Concurrency)}
	if n.keys && !c.Sign.Disabled {
		keys, err := a.loadKeys(c, n)
		if err != nil {
			return nil, err
		}
		w.store.Notary = &signature.Notary{Keys: keys, Mirror: w.store.Mirror}
	}
	if n.scratch {
		if w.workspace.Dir, err = os.MkdirTemp("", "recatalog-"); err != nil {
			return nil, fault.Advise(err, "set TMPDIR to a writable folder")
		}
	}
	w.display = progress.New(a.Stderr, 10*time.Second)
	w.close = sync.OnceFunc(func() {
		w.display.Close()
		w.transport.Close()
		if n.scratch {
			_ = os.RemoveAll(w.workspace.Dir)
		}
	})
	return w, nil
}

// readConfig reads the file, which is optional beside --from or --to, and lays the flags over it.
func (a *app) readConfig(n needs) (*config.Config, error) {
	f := a.flags
	c := config.Defaults()
	if _, err := os.Stat(f.config); f.configGiven || f.from+f.to == "" || !errors.Is(err, fs.ErrNotExist) {
		if c, err = config.Read(f.config); err != nil {
			return nil, err
		}
	}
	if f.from != "" {
		c.Source.Catalog = f.from
		c.SetByFlag("source.catalog")
		if info, err := os.Stat(f.from); err == nil && info.IsDir() {
			c.Source.Catalog = absolute(f.from)
		}
	}
	if f.to != "" {
		c.Destination.Repository = f.to
		c.SetByFlag("destination.repository")
	}
	if len(f.packages) > 0 && !a.packagesNarrow {
		var packages []config.Package
		for _, name := range slices.Compact(slices.Sorted(slices.Values(f.packages))) {
			packages = append(packages, c.Package(name))
		}
		c.Packages = packages
	}
	if f.unsigned {
		c.Sign = config.Sign{Disabled: true}
	}
	if f.key != "" && (f.unsigned || !c.Sign.Disabled) { // a Task passes --key whatever the config says
		c.Sign.Key = absolute(f.key)
	}
	for _, file := range f.publicKeys {
		if file != "" {
			c.Sign.PublicKeys = append(c.Sign.PublicKeys, absolute(file))
		}
	}
	return c, c.Validate(config.Checks{Versions: selection.CheckVersions, Recipe: repoint.CheckRecipe,
		UpstreamOnly: !n.mirror, MirrorOnly: !n.upstream})
}

// absolute keeps a flag's path from being read as relative to the config.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func paths(c *config.Config, relative []string) (full []string) {
	for _, path := range relative {
		full = append(full, c.Path(path))
	}
	return full
}

func (a *app) newTransport(c *config.Config, notify func(string)) (*transport.Client, error) {
	caFiles := paths(c, c.Network.CAFiles)
	if a.flags.caDir != "" {
		entries, err := os.ReadDir(a.flags.caDir)
		if err != nil {
			return nil, fault.Usagef("--ca-dir: %w; check the path", err)
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() { // a mounted ConfigMap keeps its own folders there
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
		Getenv: a.Getenv, Dial: a.Dial, UserAgent: "recatalog/" + a.version(), Policy: policy, Notify: notify,
		// A copy holds a download and an upload, which may be with one host.
		PerHost: 2 * c.Network.Concurrency,
		Proxy:   c.Network.Proxy, NoProxy: c.Network.NoProxy, ClusterDomain: c.Cluster.Domain,
		Mirror: c.Layout().Repository.Host, UseProxy: c.Destination.UseProxy,
		CAFiles: caFiles, PlainHTTP: c.Network.PlainHTTP, AllowHosts: c.Network.AllowHosts, Named: c.NamedHosts(),
	})
}

func (a *app) loadKeys(c *config.Config, n needs) (*signature.Keys, error) {
	keys, err := signature.LoadKeys(c.Path(c.Sign.Key), a.Getenv("COSIGN_PASSWORD"), paths(c, c.Sign.PublicKeys))
	if err == nil && n.privateKey {
		err = keys.CanSign()
	} else if err == nil && !n.upstream { // a first discover has no lock to verify
		err = keys.CanVerify()
	}
	// Opening the key takes 64 MiB, which the collector would otherwise take for the heap's normal size.
	debug.FreeOSMemory()
	return keys, err
}

// withLock runs a command that reads what is published.
func (a *app) withLock(ctx context.Context, n needs, work func(*wiring, *model.Publication) error) error {
	n.mirror, n.keys = true, true
	w, err := a.wire(n)
	if err != nil {
		return err
	}
	defer w.close()
	current, err := w.store.Current(ctx)
	if err != nil {
		return err
	}
	return work(w, current.Lock)
}
