package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/sandbox"
)

type bench struct {
	binary, baseline string
	cases            []string
	peers            []string

	packages, versions           int
	scalePackages, scaleVersions int
	layerMB, bigLayerMB          float64
	programMB                    float64

	out, progress io.Writer
}

func benchCommand() *cobra.Command {
	var b bench
	command := &cobra.Command{
		Use: "bench", Short: "Measure recatalog beside crane and skopeo, and at scale", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			b.binary, err = findBinary(b.binary)
			if err != nil {
				return err
			}
			if b.baseline != "" {
				if b.baseline, err = findBinary(b.baseline); err != nil {
					return err
				}
			}
			b.out, b.progress = command.OutOrStdout(), command.ErrOrStderr()
			return b.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&b.binary, "binary", "bin/recatalog", "the recatalog to measure")
	flags.StringVar(&b.baseline, "baseline", "", "scale: another recatalog to measure on the same catalog")
	flags.StringSliceVar(&b.cases, "cases", benchCases(), "the cases to run; opm also runs scale")
	flags.StringSliceVar(&b.peers, "peers", []string{"crane", "skopeo"}, "speed and airgap: the tools to compare with")
	flags.IntVar(&b.packages, "packages", 20, "speed, airgap and cache: packages")
	flags.IntVar(&b.versions, "versions", 3, "speed, airgap and cache: versions of each")
	flags.Float64Var(&b.layerMB, "layer-mb", 2, "speed, airgap and cache: an image's own layer; the shared base is four times that")
	flags.Float64Var(&b.bigLayerMB, "big-layer-mb", 256, "layers: the size of each of four layers")
	flags.Float64Var(&b.programMB, "program-mb", 300, "inspect: the size of the larger program")
	flags.IntVar(&b.scalePackages, "scale-packages", 400, "scale and stages: packages; scale runs a tenth of them first")
	flags.IntVar(&b.scaleVersions, "scale-versions", 15, "scale and stages: versions of each")
	return command
}

func benchCases() []string {
	return []string{"speed", "airgap", "cache", "layers", "inspect", "scale", "opm", "stages"}
}

func (b bench) run(ctx context.Context) error {
	if err := b.check(); err != nil {
		return err
	}
	fmt.Fprintf(b.out, "%s/%s, %d CPUs, shared by the tool and the sandbox's servers.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if b.wants("speed") {
		if err := runInScope(func(t *scope) { b.speed(ctx, t) }); err != nil {
			return err
		}
	}
	if b.wants("airgap") {
		if err := runInScope(func(t *scope) { b.airGap(ctx, t) }); err != nil {
			return err
		}
	}
	if b.wants("cache") {
		if err := runInScope(func(t *scope) { b.cache(ctx, t) }); err != nil {
			return err
		}
	}
	if b.wants("layers") {
		if err := runInScope(func(t *scope) { b.layers(ctx, t) }); err != nil {
			return err
		}
	}
	if b.wants("inspect") {
		if err := b.inspect(ctx); err != nil {
			return err
		}
	}
	if b.wants("stages") {
		if err := runInScope(func(t *scope) { b.stages(ctx, t) }); err != nil {
			return err
		}
	}
	if b.wants("scale") || b.wants("opm") {
		return b.scale(ctx)
	}
	return nil
}

func (b bench) wants(name string) bool { return slices.Contains(b.cases, name) }

// check validates the flags before minutes are spent.
func (b bench) check() error {
	for _, name := range b.cases {
		if !slices.Contains(benchCases(), name) {
			return fmt.Errorf("unknown case %q: choose from %s", name, strings.Join(benchCases(), ", "))
		}
	}
	if min(b.packages, b.versions, b.scalePackages, b.scaleVersions) < 1 || min(b.layerMB, b.bigLayerMB, b.programMB) <= 0 {
		return errors.New("every count and size must be above zero")
	}
	for _, peer := range b.peers {
		if peerArgs(peer) == nil {
			return fmt.Errorf("unknown tool %q in --peers: choose from crane, skopeo", peer)
		}
		if _, err := exec.LookPath(peer); err != nil && (b.wants("speed") || b.wants("airgap") && peer == "skopeo") {
			return fmt.Errorf("%s is not on PATH: install it, or leave it out of --peers", peer)
		}
	}
	if _, err := exec.LookPath("opm"); err != nil && b.wants("opm") {
		return errors.New("opm is not on PATH: install it, or leave it out of --cases")
	}
	return nil
}

// rebuild measures a signed run on a new workspace.
func (b bench) rebuild(ctx context.Context, t *scope, s *sandbox.Sandbox, config string) usage {
	return b.measureCommand(ctx, t, s, config, "run")
}

// mustPublish keeps a run that left work undone from counting as fast.
func mustPublish(t *scope, s *sandbox.Sandbox, bundles int) {
	published := s.Mirror.Catalog(sandbox.Published).Bundles
	if len(published) != bundles {
		t.Fatalf("recatalog published %d of %d bundles", len(published), bundles)
	}
	for _, b := range published {
		mustBeMirrored(t, s, b.Image)
		for _, related := range b.RelatedImages {
			mustBeMirrored(t, s, related.Image)
		}
	}
}

func mustBeMirrored(t *scope, s *sandbox.Sandbox, image string) {
	if !strings.HasPrefix(image, s.Mirror.Repository+"/") || s.Mirror.Digest(image) == "" {
		t.Fatalf("%s is not in the mirror", image)
	}
}

func (b bench) layers(ctx context.Context, t *scope) {
	const count = 4
	size := int64(b.bigLayerMB * humanize.MByte)
	fmt.Fprintln(b.progress, "layers: creating the upstream images")
	s := sandbox.New(t)
	operator := sandbox.Operator{Package: "heavy", Version: "1.0.0", Image: "quay.io/heavy/operator:v1"}
	s.Upstream.PutImage(operator.Image, sandbox.Image{
		Platforms: []string{"linux/amd64"},
		Layers:    slices.Repeat([]sandbox.Layer{{Size: size}}, count),
	})
	s.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: []sandbox.Bundle{s.Upstream.PutOperator(operator)}})
	used := b.rebuild(ctx, t, s, "")
	mustPublish(t, s, 1)
	b.table(fmt.Sprintf("Large layers: %d of %s", count, formatSize(size)), "Command", "Time", "Peak RSS")
	b.row("run, downloading "+formatSize(s.Upstream.Stats().BlobBytes), seconds(used.wall), used.memory())
	s.Mirror.Empty()
	exported, imported := b.exportAndImport(ctx, t, s, t.TempDir())
	mustPublish(t, s, 1)
	b.row("export", seconds(exported.wall), exported.memory())
	b.row("import", seconds(imported.wall), imported.memory())
}

func (b bench) table(title string, columns ...string) {
	fmt.Fprintf(b.out, "\n## %s\n\n", title)
	b.row(columns...)
	b.row(slices.Repeat([]string{"---"}, len(columns))...)
}

func (b bench) row(cells ...string) { fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | ")) }

// formatSize keeps decimals, so that two tools' gigabytes can be compared.
func formatSize(n int64) string { return humanize.SIWithDigits(float64(n), 2, "B") }

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
