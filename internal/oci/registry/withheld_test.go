package registry_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestA403ForOneImageIsToldFromOthers(t *testing.T) {
	credentials := sandbox.Credentials{User: "u", Password: "p"}
	// basicAuth answers 403 for every image, and loginStatus to the credentials at /v2/.
	basicAuth := func(loginStatus int) func(*sandbox.Sandbox) {
		return func(s *sandbox.Sandbox) {
			s.SetCredentials("quay.io", credentials)
			s.Upstream.Wrap(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				switch {
				case r.Header.Get("Authorization") == "":
					w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
					w.WriteHeader(http.StatusUnauthorized)
				case r.URL.Path == "/v2/":
					w.WriteHeader(loginStatus)
				default:
					w.WriteHeader(http.StatusForbidden)
				}
			})
		}
	}
	for name, c := range map[string]struct {
		setUp    func(*sandbox.Sandbox)
		withheld bool
	}{
		"no credentials": {func(s *sandbox.Sandbox) { s.Upstream.Wrap(answer(403, "DENIED")) }, true},
		"a token": {func(s *sandbox.Sandbox) {
			s.Upstream.RequireCredentials("quay.io", credentials)
			s.SetCredentials("quay.io", credentials)
			s.Upstream.Wrap(answer(403, "DENIED"))
		}, true},
		"a good password":  {basicAuth(http.StatusOK), true},
		"a locked account": {basicAuth(http.StatusForbidden), false},
		"a denied host":    {func(s *sandbox.Sandbox) { s.Proxy.Deny("quay.io") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sandbox.New(t)
			c.setUp(s)

			_, err := newClient(t, s, registry.Options{}).Manifest(t.Context(), ref.Image{Host: "quay.io", Path: "app", Tag: "v1"})

			if !errors.Is(err, store.ErrForbidden) || errors.Is(err, store.ErrWithheld) != c.withheld {
				t.Errorf("got %v, want a 403 with withheld = %t", err, c.withheld)
			}
		})
	}
}
