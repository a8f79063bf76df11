package pipeline_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// sides has one upstream, and fills one mirror by runs, one by disks and one from the first.
type sides struct {
	*pipelinetest.Env
	t      *testing.T
	random *rand.Rand

	releases map[string]int
	missing  []string
}

func (s *sides) pipeline(target store.Target, adapt func(*config.Config)) *pipeline.Pipeline {
	c := *s.Config
	c.Packages = slices.Clone(c.Packages)
	c.Sign.Disabled = true
	adapt(&c)
	display := progress.New(io.Discard, false)
	s.t.Cleanup(display.Close)
	return &pipeline.Pipeline{Config: &c, Workspace: workspace.Workspace{Dir: s.t.TempDir()}, Upstream: s.Upstream, Progress: display, Started: s.Now(),
		Store: publication.Store{Config: &c, Mirror: mirror.New(target, c.Layout(), 4)}}
}

func forImport(c *config.Config) { c.ForImport() }

// release adds a version, which may skip others, depend on another package or lack its operand.
func (s *sides) release(pkg string) {
	n := s.releases[pkg]
	s.releases[pkg]++
	o := sandbox.Operator{Package: pkg, Version: fmt.Sprintf("1.%d.0", n), Related: []string{fmt.Sprintf("ghcr.io/%s/operand:%d", pkg, n)}}
	if n > 0 {
		o.Replaces = fmt.Sprintf("1.%d.0", n-1)
	}
	if s.random.IntN(3) == 0 {
		o.SkipRange = "<" + o.Version
	}
	if pkg == "app" && s.releases["db"] > 0 && s.random.IntN(2) == 0 {
		o.Requires = map[string]string{"db": fmt.Sprintf("1.%d.0", s.random.IntN(s.releases["db"]))}
	}
	if pkg != "db" && n > 0 && s.random.IntN(3) == 0 {
		s.missing = append(s.missing, o.Related[0])
	} else {
		s.Upstream.PutImage(o.Related[0], "shared", o.Related[0])
	}
	s.Add(o)
}

func (s *sides) change() {
	switch s.random.IntN(6) {
	case 0:
		for _, name := range s.missing {
			s.Upstream.PutImage(name, "shared", name)
		}
		s.missing = nil
	case 1:
		s.Config.Images.Pin = []config.Pin{config.PinAll, config.PinNone}[s.random.IntN(2)]
	case 2:
		s.Config.Versions = []string{"heads", "all"}[s.random.IntN(2)]
	default:
		s.release([]string{"app", "db", "other"}[s.random.IntN(3)])
	}
}

func describe(pub *model.Publication) (text []string) {
	for _, pkg := range pub.Packages {
		text = append(text, fmt.Sprint(pkg.Name, pkg.Held, pkg.Channels, pkg.History))
	}
	return append(text, pub.Catalog.Digest)
}

func TestImportsPublishWhatRunsDoAfterAnyChanges(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			ctx, s := t.Context(), &sides{Env: pipelinetest.New(t), t: t, random: rand.New(rand.NewPCG(seed, 1)), releases: map[string]int{}}
			s.Config.Versions, s.Config.OnMissing = "heads", []config.OnMissing{config.Hold, config.Skip}[seed%2]
			s.Config.Packages = []config.Package{{Name: "app"}, {Name: "other"}}
			for _, pkg := range []string{"db", "app", "other"} {
				s.release(pkg)
			}
			byDisk, byMirror, since := pipelinetest.NewStore(t), pipelinetest.NewStore(t), receipt.Empty()
			for range 6 {
				direct := s.pipeline(s.Mirror, func(*config.Config) {})
				want, err := direct.Run(ctx)
				expect.NoError(t, err)

				disk := t.TempDir()
				planned := []export.Planned{{Since: since}}
				to, err := export.Create(ctx, export.Options{Dir: disk, Catalogs: planned, Sign: func([]byte) ([]byte, error) { return nil, nil }})
				expect.NoError(t, err)
				_, err = s.pipeline(nil, (*config.Config).ForExport).Export(ctx, to, planned[0])
				expect.NoError(t, err)
				_, err = to.Finish(ctx)
				to.Close()
				expect.NoError(t, err)
				e, err := export.Open(disk, func(_, _ []byte) (string, error) { return "", nil })
				expect.NoError(t, err)
				got, err := s.pipeline(byDisk, forImport).ImportExport(ctx, e, e.Catalogs[0])
				expect.NoError(t, err)
				expect.EqualFor(t, "by disk", describe(got.Publication), describe(want.Publication))

				locked, err := s.pipeline(s.Mirror, forImport).Store.Current(ctx)
				expect.NoError(t, err)
				got, err = s.pipeline(byMirror, forImport).ImportCatalog(ctx, s.Config.Catalog(), s.Mirror, locked)
				expect.NoError(t, err)
				expect.EqualFor(t, "from the mirror", describe(got.Publication), describe(want.Publication))

				receipts, err := receipt.Read(disk)
				expect.NoError(t, err)
				since = receipts[0]
				if s.random.IntN(2) == 0 {
					since, _, err = receipt.Of(ctx, s.pipeline(byDisk, forImport).Store, &progress.Meter{})
				}
				expect.NoError(t, err)
				s.change()
				s.change()
			}
		})
	}
}
