package registry

import (
	"net/http"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/transport"
)

// Sizes of an upload's requests, in bytes.
const (
	firstChunk = 16 << 20 // after a whole blob has failed
	ecrChunk   = 5 << 20  // the least that ECR takes
	ghcrChunk  = 4 << 20  // the most that ghcr takes
	minChunk   = 64 << 10
)

// uploadLimits is what one upload learns of the registry for all the others.
type uploadLimits struct {
	body     atomic.Int64 // the largest body that it takes; 0 until one is refused
	noChunks atomic.Bool
}

// chunking chooses the size of one upload's requests.
type chunking struct {
	shared      *uploadLimits
	whole       int64
	least, most int64 // of a chunk
	chosen      int64 // 0 while the blob goes in one request
	refused     bool  // no size of chunk is left to try
}

func newChunking(shared *uploadLimits, size int64) chunking {
	return chunking{shared: shared, whole: size, least: minChunk, most: firstChunk}
}

// required says whether the blob is known to be too large for one request.
func (c *chunking) required() bool {
	limit := c.shared.body.Load()
	return limit > 0 && limit < c.whole
}

// next is the size of the next body. It is the blob's own for one PUT.
func (c *chunking) next() int64 {
	size := c.chosen
	if c.required() {
		size = min(c.shared.body.Load(), c.most)
		if c.chosen > 0 {
			size = min(size, c.chosen)
		}
	}
	if size == 0 || c.refused || c.shared.noChunks.Load() {
		return c.whole
	}
	return min(max(size, c.least), c.whole)
}

// split turns to chunks after temporary errors, since chunks can be resumed.
// They shrink for a gateway that cuts off large bodies with no answer.
func (c *chunking) split(sent int64, cutOff bool) {
	if c.chosen == 0 {
		c.chosen = c.most
	}
	if cutOff && sent > 4*minChunk {
		c.chosen = min(c.chosen, sent/4)
	}
}

// adapt learns from the answer to bodies of sent bytes, and says whether another size may now succeed.
func (c *chunking) adapt(failed *transport.Error, sent int64) bool {
	switch {
	case failed.Kind == transport.TooLarge && (sent == c.whole || c.required()):
		return c.lowerLimit(sent)
	case sent == c.whole || !isRefusal(failed):
		return false
	case c.required():
		return c.lowerMost(sent)
	}
	// Back to one PUT. Should that fail again, smaller chunks get their try.
	c.chosen = 0
	if failed.Status == http.StatusMethodNotAllowed || failed.Status == http.StatusNotImplemented {
		c.shared.noChunks.Store(true)
	}
	switch lowered := c.lowerMost(sent); {
	case lowered, mayBeLostSession(failed):
	case failed.Kind == transport.TooLarge && sent > c.least:
		c.most = smaller(sent)
	default:
		c.refused = true
	}
	return true
}

func isRefusal(failed *transport.Error) bool {
	temporary := failed.Kind == transport.Temporary || failed.Kind == transport.RetriesExhausted
	return !temporary && (failed.Status/100 == 4 || failed.Status == http.StatusNotImplemented)
}

// lowerLimit follows a 413, for every later upload too.
func (c *chunking) lowerLimit(sent int64) bool {
	if sent <= minChunk {
		return false
	}
	if known := c.shared.body.Load(); known == 0 || smaller(sent) < known {
		c.shared.body.Store(smaller(sent))
	}
	return c.next() < sent
}

// lowerMost follows a refused chunk, which may have been over a limit that the registry does not announce.
func (c *chunking) lowerMost(sent int64) bool {
	if sent <= max(ghcrChunk, c.least) {
		return false
	}
	c.most = ghcrChunk
	return true
}

// smaller is the next size to try below one that was too large.
func smaller(than int64) int64 {
	size := int64(firstChunk)
	for size >= than {
		size /= 2
	}
	if size < ecrChunk && ecrChunk < than {
		return ecrChunk
	}
	return size
}
