package registry_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A habit is one way in which a real registry differs from distribution, as a handler in front of it.
type habit = func(w http.ResponseWriter, r *http.Request, next http.Handler)

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors": [{"code": %q}]}`, code)
}

// refusing refuses the requests that match.
func refusing(status int, code string, matches func(*http.Request) bool) habit {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) {
			refuse(w, r, status, code)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

func isBlobPut(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/blobs/uploads/") && r.ContentLength > 0
}

// failingPuts fails the first uploads, which is what turns a client to chunks.
func failingPuts(times int32) habit {
	var seen atomic.Int32
	return refusing(http.StatusBadGateway, "UNKNOWN", func(r *http.Request) bool { return isBlobPut(r) && seen.Add(1) <= times })
}

func bodyLimit(size int64) habit {
	return refusing(http.StatusRequestEntityTooLarge, "", func(r *http.Request) bool { return r.ContentLength > size })
}

// noChunks takes a first PATCH and no second, as Google Artifact Registry does.
func noChunks(status int) habit {
	return refusing(status, "UNSUPPORTED", func(r *http.Request) bool {
		return r.Method == http.MethodPatch && !strings.HasPrefix(r.Header.Get("Content-Range"), "0-")
	})
}

func chunksOfAtMost(size int64, status int) habit {
	return refusing(status, "SIZE_INVALID", func(r *http.Request) bool { return r.Method == http.MethodPatch && r.ContentLength > size })
}

// chunksOfAtLeast refuses a chunk that follows a small one: only the last may be small.
func chunksOfAtLeast(size int64, announce bool) habit {
	var small sync.Map
	check := refusing(http.StatusBadRequest, "SIZE_INVALID", func(r *http.Request) bool {
		if r.Method != http.MethodPatch {
			return false
		}
		previous, _ := small.Swap(r.URL.Path, r.ContentLength < size)
		return previous == true
	})
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if announce && r.Method == http.MethodPost {
			w.Header().Set("OCI-Chunk-Min-Length", strconv.FormatInt(size, 10))
		}
		check(w, r, next)
	}
}

func noHead(status int) habit {
	return refusing(status, "", func(r *http.Request) bool { return r.Method == http.MethodHead })
}

// cutLargePuts hangs up on the first large uploads, which turns a client to chunks smaller than the blob.
func cutLargePuts(times int32) habit {
	var seen atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isBlobPut(r) && r.ContentLength > 100_000 && seen.Add(1) <= times {
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	}
}

// rateLimit refuses one request in every few.
func rateLimit(every int32) habit {
	var seen atomic.Int32
	return refusing(http.StatusTooManyRequests, "TOOMANYREQUESTS", func(*http.Request) bool { return seen.Add(1)%every == 0 })
}

// harborTokens wants a token, takes each for a few requests, and then refuses it with a Basic challenge.
func harborTokens(life int) habit {
	var mu sync.Mutex
	left := map[string]int{}
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		token, offered := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if r.URL.Path == "/service/token" {
			token = fmt.Sprint("token-", len(left))
			left[token] = life + 1
		}
		left[token]--
		valid := left[token] >= 0
		mu.Unlock()
		switch {
		case r.URL.Path == "/service/token":
			fmt.Fprintf(w, `{"token": %q}`, token)
		case valid:
			next.ServeHTTP(w, r)
		case offered:
			w.Header().Set("WWW-Authenticate", `Basic realm="harbor"`)
			refuse(w, r, http.StatusUnauthorized, "UNAUTHORIZED")
		case r.URL.Path == "/v2/":
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/service/token"`, r.Host))
			refuse(w, r, http.StatusUnauthorized, "UNAUTHORIZED")
		default:
			refuse(w, r, http.StatusUnauthorized, "UNAUTHORIZED")
		}
	}
}
