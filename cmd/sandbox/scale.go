package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// scale rebuilds a tenth of a large catalog and then all of it, with no limit on the link.
func (b bench) scale(ctx context.Context) error {
	columns := []string{"Packages", "Bundles", "Manifests", "Time", "recatalog's CPU", "The servers' CPU", "Peak RSS", "With no change"}
	if b.wants("opm") {
		columns = append(columns, "`opm serve` ready after")
	}
	if b.baseline != "" {
		columns = append(columns, "The baseline's time", "Its CPU", "The servers' CPU", "Its peak RSS", "Same digest")
	}
	b.table("Scale", columns...)
	for _, packages := range slices.Compact([]int{max(1, b.scalePackages/10), b.scalePackages}) {
		err := runInScope(func(t *scope) {
			fmt.Fprintf(b.progress, "scale: creating a catalog of %d packages\n", packages)
			s := sandbox.New(t)
			bundles := packages * b.scaleVersions
			size := b.putScaleCatalog(ctx, t, s, packages)
			fmt.Fprintln(b.progress, "scale: running recatalog")
			first := b.rebuild(ctx, t, s, "")
			again := b.rebuild(ctx, t, s, "")
			mustPublish(t, s, bundles)
			cells := []string{strconv.Itoa(packages), strconv.Itoa(bundles), formatSize(size), seconds(first.wall), seconds(first.cpu), seconds(first.serversCPU), first.memory(), seconds(again.wall)}
			if b.wants("opm") {
				cells = append(cells, seconds(timeToServe(ctx, t, s.Mirror.Configs(sandbox.Published).Write(t, t.TempDir()))))
			}
			if baseline := b; b.baseline != "" {
				fmt.Fprintln(b.progress, "scale: running the baseline")
				digest := s.Mirror.Digest(sandbox.Published)
				s.Mirror.Empty()
				baseline.binary = b.baseline
				used := baseline.rebuild(ctx, t, s, "")
				mustPublish(t, s, bundles)
				cells = append(cells, seconds(used.wall), seconds(used.cpu), seconds(used.serversCPU), used.memory(), strconv.FormatBool(s.Mirror.Digest(sandbox.Published) == digest))
			}
			b.row(cells...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// putScaleCatalog returns the size of all bundles' files. Images are tiny: each bundle has
// one of its own and one that its package shares, on one platform.
func (b bench) putScaleCatalog(ctx context.Context, t *scope, s *sandbox.Sandbox, packages int) (size int64) {
	tiny := sandbox.Image{Platforms: []string{"linux/amd64"}}
	var bundles []sandbox.Bundle
	for p := range packages {
		t.check(ctx.Err())
		operand := fmt.Sprintf("ghcr.io/%s/operand:v1", release(p, 0).Package)
		s.Upstream.PutImage(operand, tiny)
		for v := range b.scaleVersions {
			operator := release(p, v)
			operator.Related = []string{operand}
			s.Upstream.PutImage(operator.Image, tiny)
			bundle := s.Upstream.PutOperator(padded(operator, bundleSize(p, packages), uint64(p*b.scaleVersions+v)))
			for _, text := range bundle.Files {
				size += int64(len(text))
			}
			// The catalog is rendered without the CRDs, and all of them would fill the memory.
			maps.DeleteFunc(bundle.Files, func(name, _ string) bool { return strings.HasSuffix(name, crdSuffix) })
			bundles = append(bundles, bundle)
		}
	}
	s.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: bundles})
	return size
}
