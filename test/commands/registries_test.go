package commands

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

var repositoryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/`)

func repositoryOf(r *http.Request) string {
	if match := repositoryPath.FindStringSubmatch(r.URL.Path); match != nil {
		return match[1]
	}
	return ""
}

func (w *world) offerThree() {
	w.offer(slices.Concat(w.Upstream.PutPackage("a", "1.0.0"), w.Upstream.PutPackage("b", "1.0.0"), w.Upstream.PutPackage("c", "1.0.0"))...)
}

func TestEachBlobIsDownloadedOnce(t *testing.T) {
	mounts := map[string]handler{
		"mounts work": func(rw http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(rw, r) },
		"mounts are ignored": func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPost {
				r.URL.RawQuery = ""
			}
			next.ServeHTTP(rw, r)
		},
		"mounts are refused": func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Query().Has("mount") {
				registryError(rw, http.StatusForbidden, "DENIED")
			} else {
				next.ServeHTTP(rw, r)
			}
		},
		"tags are not listed": refuse("", "/tags/list", http.StatusMethodNotAllowed, "UNSUPPORTED"),
	}
	for name, quirk := range mounts {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.offerThree()
			w.Mirror.Wrap(quirk)
			w.configure("")
			w.run().ok()
			w.downloadedOnce()
			w.command("verify").ok()
			w.run("--refresh").ok()
			w.wroteNothing()
		})
	}
}

func TestRequestsToOneHostAreBounded(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("network: {concurrency: 2}")
	var mu sync.Mutex
	now, most := 0, 0
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		now += change
		most = max(most, now)
	}
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		count(1)
		time.Sleep(2 * time.Millisecond) // so that requests pile up if they can
		count(-1)
		next.ServeHTTP(rw, r)
	})
	w.run().ok()
	count(0)
	if most > 4 {
		t.Errorf("%d requests at once, want at most 4", most)
	}
}

func TestDepthLimitIsMetWithoutCollisions(t *testing.T) {
	w := newWorld(t)
	images := []string{"a.io/x/y-z:1", "a.io/x-y/z:1", "b.io/x/y-z:1"}
	w.offerOne(sandbox.Operator{Related: images})
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Count(repositoryOf(r), "/") > 1 {
			registryError(rw, http.StatusBadRequest, "NAME_INVALID")
		} else {
			next.ServeHTTP(rw, r)
		}
	})
	w.run().exits(1, "destination.maxDepth")
	w.configure(unsigned + "destination: {maxDepth: 2}")
	w.run().ok()
	var digests, want []string
	for _, repository := range w.Mirror.Repositories() {
		if digest := w.Mirror.Digest(w.Mirror.Host + "/" + repository + ":1"); digest != "" {
			digests = append(digests, digest)
		}
	}
	for _, image := range images {
		want = append(want, w.Upstream.Digest(image))
	}
	expect.EqualFor(t, "the three images", slices.Sorted(slices.Values(digests)), slices.Sorted(slices.Values(want)))
	w.command("verify").ok()
}

func TestRepositoriesThatMustExistFirstAreListed(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	undo := w.Mirror.Wrap(refuse("", "/v2/olm/", http.StatusNotFound, "NAME_UNKNOWN"))
	var want []string
	for _, path := range []string{"bundles/app", "catalog", "quay.io/app/operator", "runs"} {
		want = append(want, w.Mirror.Repository+"/"+path)
	}
	expect.EqualFor(t, "plan's list", decode[struct{ Repositories []string }](t, w.command("plan", "-o", "json").ok().stdout).Repositories, want)
	w.run().exits(1, "create these first: "+strings.Join(want, " "))
	expect.EqualFor(t, "tries at the bundle's two blobs", asked(w.Mirror.Stats(), http.MethodPost, "/bundles/"), 2)
	undo()
	w.run().ok()
	expect.EqualFor(t, "plan's list afterwards", decode[struct{ Repositories []string }](t, w.command("plan", "-o", "json").ok().stdout).Repositories, []string{})
}

func TestImmutableTags(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	var written sync.Map
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
			if _, again := written.LoadOrStore(r.URL.Path, true); again {
				registryError(rw, http.StatusPreconditionFailed, "PRECONDITION")
				return
			}
		}
		next.ServeHTTP(rw, r)
	})
	w.configure("destination: {pullAs: mirror.example.com/olm}") // which gives each lock two signatures
	w.offer(bundles[0])
	w.run().ok()
	for _, flags := range [][]string{nil, {"--refresh"}} {
		w.run(flags...).ok()
		w.wroteNothing()
	}
	w.offer(bundles...)
	oneLine(t, w.run().exits(1, "cannot move the tag "+w.Mirror.Repository+"/catalog:latest", "immutable"))
}

func TestBodyLimitIsMetWithChunks(t *testing.T) {
	const limit = 1 << 20
	gateways := map[string]func(http.ResponseWriter){
		"413":      func(rw http.ResponseWriter) { rw.WriteHeader(http.StatusRequestEntityTooLarge) },
		"hangs up": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	}
	for name, turnAway := range gateways {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.offerBig()
			var chunks atomic.Int32
			w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				switch {
				case r.ContentLength > limit:
					turnAway(rw)
				case r.Method == http.MethodPatch && chunks.Add(1) == 3: // one chunk fails on the way
					_, _ = io.CopyN(io.Discard, r.Body, 1000)
					registryError(rw, http.StatusBadGateway, "DOWN")
				default:
					next.ServeHTTP(rw, r)
				}
			})
			w.run().ok()
			if chunks.Load() < bigSize/limit {
				t.Errorf("%d chunks", chunks.Load())
			}
			w.command("verify").ok()
		})
	}
}

func TestEveryManifestHasAKeepTag(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("")
	w.run().ok()
	for _, request := range w.Mirror.Stats().Log {
		if _, name, ok := strings.Cut(request.Path, "/manifests/"); ok && request.Method == http.MethodPut &&
			(ref.IsDigest(name) || strings.HasPrefix(name, "sha256-") && !strings.HasSuffix(name, ".sig") && !strings.HasSuffix(name, ".att")) {
			t.Errorf("%s is pushed with no tag, or under the referrers' tag", request.Path)
		}
	}
	for image := range strings.Lines(w.output("images.txt")) {
		parsed, err := ref.Parse(image)
		expect.NoError(t, err)
		expect.EqualFor(t, image, w.Mirror.Digest(parsed.Tagged(ref.KeepTag(parsed.Digest)).String()), parsed.Digest)
	}
}
