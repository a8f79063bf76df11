package plan

import (
	"bytes"
	"context"
	"maps"
	"sync"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// sparePulls is how many of Docker Hub's 100 anonymous pulls an exact size is worth.
const sparePulls = 10

// Counter is an upstream that counts the GETs of manifests.
type Counter struct {
	store.Source

	mu   sync.Mutex
	gets map[string]int
}

// Count wraps upstream.
func Count(upstream store.Source) *Counter { return &Counter{Source: upstream, gets: map[string]int{}} }

// Manifest implements store.Source.
func (c *Counter) Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error) {
	c.mu.Lock()
	c.gets[image.Host]++
	c.mu.Unlock()
	return c.Source.Manifest(ctx, image)
}

func (c *Counter) byHost() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.gets)
}

// pulls counts the GETs that discover made, and those that a preview leaves to the run. It makes the latter too if they are few.
func (e Estimator) pulls(ctx context.Context, plan *workspace.Plan) (byHost map[string]int, err error) {
	byHost, unread := e.Upstream.byHost(), e.unread(plan)
	for _, image := range unread {
		byHost[image.Host]++
	}
	if len(unread) > sparePulls {
		return byHost, nil
	}
	for _, image := range unread {
		manifest, err := e.Upstream.Manifest(ctx, image)
		if err != nil {
			continue // it stays unread, which the estimate says
		}
		if err := e.Blobs.Put(bytes.NewReader(manifest.Raw)); err != nil {
			return byHost, err
		}
	}
	return byHost, nil
}

// unread names, by digest, the manifests to copy that the workspace lacks.
func (e Estimator) unread(plan *workspace.Plan) map[string]ref.Image {
	images := map[string]ref.Image{}
	for _, t := range plan.Copies {
		for _, digest := range t.Children {
			if _, err := e.Blobs.Manifest(digest); err != nil {
				images[digest] = t.From.At(digest)
			}
		}
	}
	return images
}
