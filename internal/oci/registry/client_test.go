package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/transport"
)

func newClient(t *testing.T, s *sandbox.Sandbox, options registry.Options) *registry.Client {
	t.Helper()
	return newClientWithRetries(t, s, options, 2)
}

func newClientWithRetries(t *testing.T, s *sandbox.Sandbox, options registry.Options, retries int) *registry.Client {
	t.Helper()
	env := map[string]string{"DOCKER_CONFIG": s.Dir, "HTTPS_PROXY": s.Proxy.URL().String()}
	getenv := func(name string) string { return env[name] }
	policy := transport.DefaultPolicy()
	policy.Retries, policy.FirstWait, policy.MaxWait = retries, time.Millisecond, time.Millisecond
	client, err := transport.New(transport.Options{Getenv: getenv, Policy: policy, PerHost: 8, Mirror: s.Mirror.Host,
		CAFiles: []string{s.Mirror.CAFile, s.Upstream.CAFile}})
	expect.NoError(t, err)
	t.Cleanup(client.Close)
	return registry.New(client, registry.NewKeychain(getenv), options)
}

func newMirror(t *testing.T) (*sandbox.Sandbox, *registry.Client, ref.Image) {
	s := sandbox.New(t)
	return s, newClient(t, s, registry.Options{Mirror: true, Push: true}), ref.Image{Host: s.Mirror.Host, Path: "olm/app", Tag: "v1"}
}

// answer gives every request below /v2/<repository> one error.
func answer(status int, code string) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path, "/app/") {
			next.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"errors": [{"code": %q}]}`, code)
	}
}

func TestErrorsAreOfTheStoresClasses(t *testing.T) {
	classes := []error{store.ErrNotFound, store.ErrNoRepository, store.ErrNoAccess, store.ErrForbidden,
		store.ErrUnreachable, store.ErrNotAllowed, store.ErrUnavailable, store.ErrCorrupt, store.ErrCreateRepository}
	credentials := sandbox.Credentials{User: "u", Password: "p"}
	for name, c := range map[string]struct {
		host  string
		setUp func(*sandbox.Sandbox)
		want  []error
	}{
		"no such tag":        {"quay.io", func(s *sandbox.Sandbox) { s.Upstream.Wrap(answer(404, "MANIFEST_UNKNOWN")) }, []error{store.ErrNotFound}},
		"no such repository": {"quay.io", func(s *sandbox.Sandbox) { s.Upstream.Wrap(answer(404, "NAME_UNKNOWN")) }, []error{store.ErrNotFound, store.ErrNoRepository}},
		"an outage":          {"quay.io", func(s *sandbox.Sandbox) { s.Upstream.Wrap(answer(503, "")) }, []error{store.ErrUnavailable}},
		"a denied host":      {"quay.io", func(s *sandbox.Sandbox) { s.Proxy.Deny("quay.io") }, []error{store.ErrForbidden, store.ErrUnreachable}},
		"a private host":     {"localhost:1", func(*sandbox.Sandbox) {}, []error{store.ErrUnreachable, store.ErrNotAllowed}},
		"no credentials":     {"quay.io", func(s *sandbox.Sandbox) { s.Upstream.RequireCredentials("quay.io", credentials) }, []error{store.ErrUnreachable}},
		"wrong credentials": {"quay.io", func(s *sandbox.Sandbox) {
			s.Upstream.RequireCredentials("quay.io", credentials)
			s.SetCredentials("quay.io", sandbox.Credentials{User: "u", Password: "wrong"})
		}, nil},
		"credentials for other repositories": {"quay.io", func(s *sandbox.Sandbox) {
			s.Upstream.RequireCredentials("quay.io", credentials)
			s.SetCredentials("quay.io", credentials)
			s.Upstream.Wrap(answer(401, "UNAUTHORIZED"))
		}, []error{store.ErrNoAccess, store.ErrUnreachable}},
		"a token that is never valid": {"quay.io", func(s *sandbox.Sandbox) {
			s.Upstream.RequireCredentials("quay.io", credentials)
			s.SetCredentials("quay.io", credentials)
			s.Upstream.Wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+sandbox.AuthHost+`/token",service="quay.io",error="invalid_token"`)
				answer(401, "UNAUTHORIZED")(w, r, next)
			})
		}, []error{store.ErrNoAccess}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sandbox.New(t)
			c.setUp(s)
			client, image := newClient(t, s, registry.Options{}), ref.Image{Host: c.host, Path: "app", Tag: "v1"}
			_, manifestErr := client.Manifest(t.Context(), image)
			_, blobErr := store.BlobBytes(t.Context(), client, image, oci.Describe("", []byte("x")), 1)
			for _, err := range []error{manifestErr, blobErr} {
				got := slices.DeleteFunc(slices.Clone(classes), func(class error) bool { return !errors.Is(err, class) })
				if err == nil || !slices.Equal(got, c.want) {
					t.Errorf("%v is of the classes %q, want %q", err, got, c.want)
				}
			}
		})
	}
}

func TestWhatARegistryWillNotDoIsUnsupported(t *testing.T) {
	s, client, image := newMirror(t)
	expect.NoError(t, client.PutBlob(t.Context(), image, oci.Describe("", []byte(oci.ArtifactConfig)), strings.NewReader(oci.ArtifactConfig), ""))
	manifest := oci.Artifact("")
	expect.NoError(t, client.PutManifest(t.Context(), image, manifest))
	s.Mirror.Wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodDelete || strings.HasSuffix(r.URL.Path, "/tags/list") {
			answer(http.StatusMethodNotAllowed, "UNSUPPORTED")(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	_, tagsErr := client.Tags(t.Context(), image)
	for _, err := range []error{tagsErr, client.Delete(t.Context(), image.At(manifest.Digest))} {
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
	}
}

func TestPushToAMissingRepositorySaysToCreateIt(t *testing.T) {
	s, client, image := newMirror(t)
	s.Mirror.Wrap(answer(404, "NAME_UNKNOWN"))
	if err := client.PutManifest(t.Context(), image, oci.Artifact("")); !errors.Is(err, store.ErrCreateRepository) {
		t.Errorf("got %v", err)
	}
}

func TestListsAreReadToTheirLastPage(t *testing.T) {
	s, client, image := newMirror(t)
	s.Mirror.Wrap(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		page := r.URL.Query().Get("last") + "x"
		if len(page) < 3 {
			w.Header().Set("Link", fmt.Sprintf(`<%s?last=%s>; rel="next"`, r.URL.Path, page))
		}
		fmt.Fprintf(w, `{"tags": [%q], "manifests": [{"artifactType": %[1]q, "digest": %q}]}`, page, ref.Digest(nil))
	})
	tags, err := client.Tags(t.Context(), image)
	expect.NoError(t, err)
	referrers, err := client.Referrers(t.Context(), image.At(ref.Digest(nil)))
	expect.NoError(t, err)
	if !slices.Equal(tags, []string{"x", "xx", "xxx"}) || len(referrers) != 3 || referrers[2].ArtifactType != "xxx" {
		t.Errorf("got the tags %q and the referrers %v", tags, referrers)
	}
}

func TestBasicChallengeDoesNotReplaceBearer(t *testing.T) {
	s := sandbox.New(t)
	credentials := sandbox.Credentials{User: "u", Password: "p"}
	s.Upstream.RequireCredentials("quay.io", credentials)
	s.SetCredentials("quay.io", credentials)
	s.Upstream.PutImage("quay.io/open:v1", sandbox.Image{})
	s.Upstream.Wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/app/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="harbor"`)
		}
		answer(401, "UNAUTHORIZED")(w, r, next)
	})
	client := newClient(t, s, registry.Options{})
	if _, err := client.Manifest(t.Context(), ref.Image{Host: "quay.io", Path: "app", Tag: "v1"}); !errors.Is(err, store.ErrNoAccess) {
		t.Errorf("got %v", err)
	}
	_, err := client.Manifest(t.Context(), ref.Image{Host: "quay.io", Path: "open", Tag: "v1"})
	expect.NoError(t, err)
}
