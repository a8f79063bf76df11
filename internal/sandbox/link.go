package sandbox

import (
	"net/http"
	"sync"
	"time"
)

// Link simulates the network link to the internet. A zero field sets no limit.
type Link struct {
	RoundTrip  time.Duration // paid once by each request, and twice by each new connection
	StreamRate float64       // bytes per second for one response
	TotalRate  float64       // bytes per second for all together
}

// bucket is a rate limiter.
type bucket struct {
	mu   sync.Mutex
	free time.Time
}

// take returns when n more bytes will have passed.
func (b *bucket) take(n int, rate float64) time.Time {
	const slack = 20 * time.Millisecond // lets a sender that woke late catch up
	if rate == 0 {
		return time.Time{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if earliest := time.Now().Add(-slack); b.free.Before(earliest) {
		b.free = earliest
	}
	b.free = b.free.Add(time.Duration(float64(n) / rate * float64(time.Second)))
	return b.free
}

// slowWriter limits one response to a Link's rates.
type slowWriter struct {
	http.ResponseWriter
	link   Link
	stream bucket
	total  *bucket
}

func (w *slowWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
func (w *slowWriter) Flush()                      { _ = http.NewResponseController(w.ResponseWriter).Flush() }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(max(time.Until(w.stream.take(len(p), w.link.StreamRate)), time.Until(w.total.take(len(p), w.link.TotalRate))))
	return w.ResponseWriter.Write(p)
}
