package discover

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

// resume gives the publication that a run starts from when it ends a rollback.
// The rollback may have had to leave an image tag with its later digest, so each is read again.
func (s *Stage) resume(ctx context.Context, current *model.Publication, rollback *publication.Rollback) (*model.Publication, error) {
	pub, named := rollback.Cumulative(current), current.NamedTags()
	var pinned []string
	for key, tag := range named {
		if !tag.Unpinned { // findLost has read the others
			pinned = append(pinned, key)
		}
	}
	var mu sync.Mutex
	var failures fault.Collector
	parallel.Each(ctx, s.Config.Network.Concurrency, pinned, func(key string) {
		path, tag, _ := strings.Cut(key, ":")
		digest, err := s.Store.Mirror.Resolve(ctx, path, tag)
		if !errors.Is(err, store.ErrPolicy) {
			failures.AddError(err)
		}
		mu.Lock()
		defer mu.Unlock()
		switch digest {
		case "", named[key].Digest:
		case rollback.Newest.Tags[key]:
			pub.Tags[key] = digest
		default: // the lock vouches only for what this catalog wrote
			delete(pub.Tags, key)
		}
	})
	return pub, failures.Err(ctx)
}
