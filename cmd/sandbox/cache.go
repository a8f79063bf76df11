package main

import (
	"context"
	"fmt"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// cache runs the speed case through a pull-through cache that starts empty, with a copy and without.
func (b bench) cache(ctx context.Context, t *scope) {
	fmt.Fprintln(b.progress, "cache: creating the upstream images")
	s := sandbox.New(t)
	images := b.putSpeedCatalog(s)
	s.Upstream.SetLink(speedLink)
	cache := s.NewCache()
	b.table(fmt.Sprintf("Through an empty cache: %d images", len(images)), "Config", "First run", "Downloaded", "Pushed")
	for _, images := range []string{"{copy: true}", "{copy: false}", "{copy: false, inspect: false}"} {
		s.Mirror.Empty()
		cache.Evict()
		s.Mirror.ResetStats()
		cache.ResetStats()
		used := b.rebuild(ctx, t, s, fmt.Sprintf("images: %s\nnetwork: {pullThrough: {'*': %s/virtual}}", images, cache.Host))
		b.row("`images: "+images+"`", seconds(used.wall), formatSize(cache.Stats().BlobBytes), formatSize(s.Mirror.Stats().UploadBytes))
		if published := len(s.Mirror.Catalog(sandbox.Published).Bundles); published != b.packages*b.versions {
			t.Fatalf("recatalog published %d of %d bundles", published, b.packages*b.versions)
		}
	}
}
