package sandbox

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// The hosts that serve every upstream registry's tokens and blobs.
const (
	AuthHost = "auth.sandbox.example.com"
	CDNHost  = "cdn.sandbox.example.com"
)

// Upstream is every public registry and web server. It is read-only to clients, and can be changed at any time.
type Upstream struct {
	Server
	CAFile string

	t       T
	ca      *certificateAuthority
	blobDir string
	total   bucket
	grants  grants

	state        sync.RWMutex
	link         Link
	repositories map[string]*repository // by host and path
	files        map[string][]byte      // by host and path
	layers       map[layerKey]storedLayer
}

// repository contains only what was put in it, so a request to the wrong one fails.
type repository struct {
	tags      map[string]string
	manifests map[string]manifest
	blobs     map[string]int64
}

type manifest struct {
	mediaType string
	data      []byte
}

func newUpstream(t T, caFile string) *Upstream {
	t.Helper()
	u := &Upstream{
		CAFile: caFile, t: t, ca: newCA(t, "Sandbox Upstream CA", caFile), blobDir: t.TempDir(),
		grants:       grants{ttl: 5 * time.Minute, credentials: map[string]Credentials{}, issued: map[string]grant{}},
		repositories: map[string]*repository{}, files: map[string][]byte{}, layers: map[layerKey]storedLayer{},
	}
	u.handler = http.HandlerFunc(u.route)
	return u
}

// SetLink slows down the requests that follow.
func (u *Upstream) SetLink(link Link) {
	u.state.Lock()
	defer u.state.Unlock()
	u.link = link
}

// PutFile serves data at a URL, without authentication, over HTTP and HTTPS. Nil data removes it.
func (u *Upstream) PutFile(address string, data []byte) {
	u.t.Helper()
	parsed, err := url.Parse(address)
	check(u.t, err)
	u.state.Lock()
	defer u.state.Unlock()
	u.files[parsed.Host+parsed.Path] = data
}

// PutManifest stores any bytes as a manifest, under name's tag if it has one, and returns their digest.
func (u *Upstream) PutManifest(name, mediaType string, data []byte) string {
	u.t.Helper()
	digest := ref.Digest(data)
	u.edit(name, func(r *repository, image ref.Image) {
		r.manifests[digest] = manifest{mediaType, data}
		if image.Tag != "" {
			r.tags[image.Tag] = digest
		}
	})
	return digest
}

// Tag points name's tag at a digest of the same repository.
func (u *Upstream) Tag(name, digest string) {
	u.t.Helper()
	u.edit(name, func(r *repository, image ref.Image) { r.tags[image.ImpliedTag()] = digest })
}

// Delete removes a tag, or with a digest in name the manifest and all its tags.
func (u *Upstream) Delete(name string) {
	u.t.Helper()
	if u.Digest(name) == "" {
		u.t.Fatalf("sandbox: upstream has no %s to delete", name)
	}
	u.edit(name, func(r *repository, image ref.Image) {
		delete(r.manifests, image.Digest)
		maps.DeleteFunc(r.tags, func(tag, digest string) bool { return tag == image.Identifier() || digest == image.Digest })
	})
}

// Digest returns what name resolves to, or "" if upstream lacks it.
func (u *Upstream) Digest(name string) (digest string) {
	u.t.Helper()
	u.edit(name, func(r *repository, image ref.Image) { digest = r.resolve(image.Identifier()) })
	return digest
}

func (u *Upstream) edit(name string, change func(*repository, ref.Image)) {
	u.t.Helper()
	image := parse(u.t, name)
	u.state.Lock()
	defer u.state.Unlock()
	if u.repositories[image.Name()] == nil {
		u.repositories[image.Name()] = &repository{map[string]string{}, map[string]manifest{}, map[string]int64{}}
	}
	change(u.repositories[image.Name()], image)
}

func parse(t T, name string) ref.Image {
	t.Helper()
	image, err := ref.Parse(name)
	check(t, err)
	return image
}

func (r *repository) resolve(identifier string) string {
	if digest, ok := r.tags[identifier]; ok {
		identifier = digest
	}
	if _, ok := r.manifests[identifier]; !ok {
		return ""
	}
	return identifier
}

func (u *Upstream) currentLink() Link {
	u.state.RLock()
	defer u.state.RUnlock()
	return u.link
}

func (u *Upstream) serveOverLink(w http.ResponseWriter, r *http.Request) {
	if link := u.currentLink(); link != (Link{}) {
		time.Sleep(link.RoundTrip)
		w = &slowWriter{ResponseWriter: w, link: link, total: &u.total, stream: bucket{free: time.Now()}}
	}
	u.serve(w, r)
}

var registryPath = regexp.MustCompile(`^/v2/(?:(.+)/(manifests|blobs|tags|referrers)/([^/]+))?$`)

func (u *Upstream) route(w http.ResponseWriter, r *http.Request) {
	host := hostOf(r)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = ref.DockerHub
	}
	u.state.RLock()
	file := u.files[host+r.URL.Path]
	u.state.RUnlock()
	switch match := registryPath.FindStringSubmatch(r.URL.Path); {
	case host == AuthHost:
		u.serveToken(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		registryError(w, http.StatusMethodNotAllowed, "UNSUPPORTED")
	case host == CDNHost:
		u.serveBlob(w, r)
	case file != nil:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file))
	case match == nil:
		errorPage(w, http.StatusNotFound, "No such page")
	default:
		authorized := u.authorize(w, r, host, match[1])
		if authorized && match[1] != "" {
			u.lookUp(r, host, match[1], match[2], match[3])(w)
		}
	}
}

// lookUp resolves a registry request. Sending is separate, so that no slow client holds the lock.
func (u *Upstream) lookUp(r *http.Request, host, path, kind, identifier string) (send func(http.ResponseWriter)) {
	notFound := func(code string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) { registryError(w, http.StatusNotFound, code) }
	}
	u.state.RLock()
	defer u.state.RUnlock()
	repo := u.repositories[host+"/"+path]
	if repo == nil {
		return notFound("NAME_UNKNOWN")
	}
	switch kind {
	case "manifests":
		digest := repo.resolve(identifier)
		found, ok := repo.manifests[digest]
		if !ok {
			return notFound("MANIFEST_UNKNOWN")
		}
		return func(w http.ResponseWriter) {
			setContentHeaders(w, digest, found.mediaType, int64(len(found.data)))
			_, _ = w.Write(found.data)
		}
	case "blobs":
		size, ok := repo.blobs[identifier]
		if !ok {
			return notFound("BLOB_UNKNOWN")
		}
		if r.Method == http.MethodHead {
			return func(w http.ResponseWriter) { setContentHeaders(w, identifier, "application/octet-stream", size) }
		}
		return func(w http.ResponseWriter) {
			http.Redirect(w, r, u.signedURL(identifier), http.StatusTemporaryRedirect)
		}
	case "tags":
		tags := slices.Sorted(maps.Keys(repo.tags))
		return func(w http.ResponseWriter) { reply(w, http.StatusOK, object{"name": path, "tags": tags}) }
	}
	return notFound("UNSUPPORTED")
}

func setContentHeaders(w http.ResponseWriter, digest, mediaType string, size int64) {
	w.Header().Set("Docker-Content-Digest", digest)
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
}

func registryError(w http.ResponseWriter, status int, code string) {
	reply(w, status, object{"errors": []object{{"code": code, "message": strings.ToLower(strings.ReplaceAll(code, "_", " "))}}})
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may be gone
}
