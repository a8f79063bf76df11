package registry_test

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const mib = 1 << 20

func count(s *sandbox.Server, method, part string) (n int) {
	for _, request := range s.Stats().Log {
		if (method == "" || request.Method == method) && strings.Contains(request.Path, part) {
			n++
		}
	}
	return n
}

func described(err error) string {
	if err == nil {
		return ""
	}
	return fault.New("", nil, err).String()
}

func TestUploadsFindASizeThatTheRegistryTakes(t *testing.T) {
	for name, c := range map[string]struct {
		size          int
		habits        []habit
		puts, patches int
		says          string
	}{
		"no chunks":                           {17 * mib, []habit{failingPuts(2), noChunks(405)}, 3, 2, ""},
		"no chunks, with a 400":               {17 * mib, []habit{failingPuts(2), noChunks(400)}, 3, 2, ""},
		"no chunks, with a 404":               {17 * mib, []habit{failingPuts(2), noChunks(404)}, 3, 2, ""},
		"no chunks, and more faults":          {17 * mib, []habit{failingPuts(3), noChunks(405)}, 4, 2, ""},
		"small chunks only":                   {17 * mib, []habit{failingPuts(2), chunksOfAtMost(4*mib, 416)}, 3, 1, ""},
		"small chunks only, with a 413":       {17 * mib, []habit{failingPuts(2), chunksOfAtMost(4*mib, 413)}, 3, 1, ""},
		"small chunks only, and no large PUT": {17 * mib, []habit{failingPuts(99), chunksOfAtMost(4*mib, 416)}, 4, 6, ""},
		"small chunks behind a gateway":       {11 * mib, []habit{chunksOfAtMost(4*mib, 416), bodyLimit(10 * mib)}, 2, 4, ""},
		"large chunks behind a gateway":       {11 * mib, []habit{chunksOfAtLeast(5*mib, false), bodyLimit(6 * mib)}, 2, 4, ""},
		"an announced least size":             {mib, []habit{chunksOfAtLeast(300_000, true), bodyLimit(400_000)}, 2, 5, ""},
		"a least size over the limit":         {mib, []habit{chunksOfAtLeast(600_000, true), bodyLimit(400_000)}, 1, 1, "raise the limit"},
		"no chunks behind a gateway":          {mib, []habit{noChunks(405), bodyLimit(600_000)}, 1, 2, "its chunks were refused"},
		"no body at all":                      {mib, []habit{bodyLimit(10)}, 1, 4, "raise the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _, image := newMirror(t)
			client := newClientWithRetries(t, s, registry.Options{Mirror: true, Push: true}, 8)
			for _, habit := range c.habits {
				s.Mirror.Wrap(habit)
			}
			data := make([]byte, c.size)
			blob := oci.Describe("", data)
			err := client.PutBlob(t.Context(), image, blob, bytes.NewReader(data), "")
			if (err == nil) != (c.says == "") || !strings.Contains(described(err), c.says) {
				t.Fatalf("got %q, want %q", described(err), c.says)
			}
			if puts, patches := count(&s.Mirror.Server, http.MethodPut, ""), count(&s.Mirror.Server, http.MethodPatch, ""); puts != c.puts || patches != c.patches {
				t.Errorf("%d PUTs and %d PATCHes, want %d and %d", puts, patches, c.puts, c.patches)
			}
			if err == nil {
				expect.NoError(t, client.StatBlob(t.Context(), image, blob.Digest))
			}
		})
	}
}

func TestRateLimitedUploadHasABudget(t *testing.T) {
	s, client, image := newMirror(t)
	var puts atomic.Int32
	s.Mirror.Wrap(refusing(http.StatusTooManyRequests, "TOOMANYREQUESTS", func(r *http.Request) bool { return isBlobPut(r) && puts.Add(1) < 100 }))
	err := client.PutBlob(t.Context(), image, oci.Describe("", []byte("x")), strings.NewReader("x"), "")
	if posts := count(&s.Mirror.Server, http.MethodPost, ""); !errors.Is(err, store.ErrUnavailable) || puts.Load() != 5 || posts != 1 {
		t.Errorf("%d POSTs, %d PUTs and %v", posts, puts.Load(), err)
	}
}
