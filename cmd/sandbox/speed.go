package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// peersAtOnce is how many images a peer is given at a time.
const peersAtOnce = 8

var speedLink = sandbox.Link{RoundTrip: 40 * time.Millisecond, StreamRate: 12.5 * humanize.MByte, TotalRate: 50 * humanize.MByte}

// speed gives each tool the same images over the same link, first into an empty mirror and then again.
func (b bench) speed(ctx context.Context, t *scope) {
	fmt.Fprintln(b.progress, "speed: creating the upstream images")
	s := sandbox.New(t)
	images := b.putSpeedCatalog(s)
	link := speedLink
	s.Upstream.SetLink(link)

	b.table(fmt.Sprintf("Speed: %d images, %s round trip, %s/s per stream, %s/s in total", len(images), link.RoundTrip, formatSize(int64(link.StreamRate)), formatSize(int64(link.TotalRate))),
		"Tool", "First run", "Downloaded", "Upstream requests with no change")
	compare := func(tool string, run func() time.Duration) sandbox.Stats {
		s.Mirror.Empty()
		s.Upstream.ResetStats()
		took := run()
		first := s.Upstream.Stats()
		s.Upstream.ResetStats()
		run()
		b.row(tool, seconds(took), formatSize(first.BlobBytes), strconv.Itoa(s.Upstream.Stats().Requests))
		return first
	}
	unique := compare("recatalog, rewriting and signing too", func() time.Duration {
		used := b.rebuild(ctx, t, s, "")
		mustPublish(t, s, b.packages*b.versions)
		return used.wall
	}).UniqueBlobBytes
	for _, peer := range b.peers {
		compare(fmt.Sprintf("%s, %d at once", peer, peersAtOnce), func() time.Duration {
			return copyToMirror(ctx, t, s, peer, images, func(image string) string { return inRegistry(peer, image) })
		})
	}
	fmt.Fprintf(b.out, "\nThe distinct blobs total %s, which the link could transfer in %.1f s.\n", formatSize(unique), float64(unique)/link.TotalRate)
}

// putSpeedCatalog returns the images that a peer must copy. The bundles declare them all, so every tool has the same bytes to move.
func (b bench) putSpeedCatalog(s *sandbox.Sandbox) (images []string) {
	size := int64(b.layerMB * humanize.MByte)
	var bundles []sandbox.Bundle
	for p := range b.packages {
		for v := range b.versions {
			operator := release(p, v)
			operator.Related = []string{fmt.Sprintf("ghcr.io/%s/operand:v%s", operator.Package, operator.Version)}
			for _, name := range []string{operator.Image, operator.Related[0]} {
				s.Upstream.PutImage(name, sandbox.Image{Layers: []sandbox.Layer{{Seed: "base", Size: 4 * size}, {Size: size}}})
			}
			bundle := s.Upstream.PutOperator(operator)
			bundles = append(bundles, bundle)
			images = append(images, operator.Image, operator.Related[0], bundle.Image)
		}
	}
	s.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: bundles})
	return images
}

// release is version v of package p, which replaces the version before it.
func release(p, v int) sandbox.Operator {
	operator := sandbox.Operator{Package: fmt.Sprintf("operator-%03d", p), Version: fmt.Sprintf("1.%d.0", v)}
	operator.Image = fmt.Sprintf("quay.io/%s/operator:v%s", operator.Package, operator.Version)
	if v > 0 {
		operator.Replaces = fmt.Sprintf("1.%d.0", v-1)
	}
	return operator
}

// peerArgs is nil for an unknown tool.
func peerArgs(peer string) []string {
	switch peer {
	case "crane":
		return []string{"copy"}
	case "skopeo":
		return []string{"--insecure-policy", "copy", "--quiet", "--all", "--retry-times=3"}
	}
	return nil
}

// inRegistry is an image's name as a peer takes it.
func inRegistry(peer, image string) string {
	if peer == "skopeo" {
		return "docker://" + image
	}
	return image
}

func copyToMirror(ctx context.Context, t *scope, s *sandbox.Sandbox, peer string, images []string, source func(image string) string) time.Duration {
	took := copyEach(ctx, t, s, peer, images, func(image string) (from, to string) {
		return source(image), inRegistry(peer, s.Mirror.Repository+"/"+image)
	})
	for _, image := range images {
		mustBeMirrored(t, s, s.Mirror.Repository+"/"+image)
	}
	return took
}

func copyEach(ctx context.Context, t *scope, s *sandbox.Sandbox, peer string, images []string, names func(image string) (from, to string)) time.Duration {
	var roots []byte
	for _, file := range []string{s.Upstream.CAFile, s.Mirror.CAFile} {
		pem, err := os.ReadFile(file)
		t.check(err)
		roots = append(roots, pem...)
	}
	rootsFile := filepath.Join(s.Dir, "roots.pem")
	t.check(os.WriteFile(rootsFile, roots, 0o644))

	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(peersAtOnce)
	for _, image := range images {
		group.Go(func() error {
			from, to := names(image)
			run := exec.CommandContext(ctx, peer, append(peerArgs(peer), from, to)...)
			run.Env = append(s.Env(), "SSL_CERT_FILE="+rootsFile, "REGISTRY_AUTH_FILE="+filepath.Join(s.Dir, "config.json"))
			if output, err := run.CombinedOutput(); err != nil {
				return fmt.Errorf("%s on %s: %w\n%s", peer, image, err, output)
			}
			return nil
		})
	}
	t.check(group.Wait())
	return time.Since(start)
}
