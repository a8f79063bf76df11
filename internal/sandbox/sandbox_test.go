package sandbox

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	"sigs.k8s.io/yaml"
)

const app = "quay.io/team/app:1"

func client(s *Sandbox, credentials Credentials) []crane.Option {
	auth := authn.Anonymous
	if credentials != (Credentials{}) {
		auth = &authn.Basic{Username: credentials.User, Password: credentials.Password}
	}
	return []crane.Option{crane.WithTransport(s.Transport()), crane.WithAuth(auth)}
}

func copyIn(t *testing.T, s *Sandbox, from, to string) {
	t.Helper()
	check(t, crane.Copy(from, s.Mirror.Repository+"/"+to, client(s, Credentials{})...))
}

// fetch makes one request, and follows no redirect.
func fetch(t *testing.T, s *Sandbox, url string, header http.Header) (status int, reply http.Header, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	if header != nil {
		request.Header = header
	}
	response, err := s.Transport().RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		data = append(data, " (cut)"...)
	}
	return response.StatusCode, response.Header, string(data)
}

func wantStatus(t *testing.T, situation string, want int, err error) {
	t.Helper()
	got := http.StatusOK
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		got = failure.StatusCode
	} else {
		check(t, err)
	}
	if got != want {
		t.Errorf("%s: got %d, want %d", situation, got, want)
	}
}

func TestImagesAreValidAndKeepTheirDigestsInTheMirror(t *testing.T) {
	s := New(t)
	for from, image := range map[string]Image{
		"nginx:1.27":              {},
		"example.com:5000/a/b:v1": {Docker: true, Platforms: []string{"linux/arm/v7"}, Index: true},
		app:                       {Platforms: []string{"linux/amd64"}, Layers: []Layer{{Size: 1 << 20}, {Files: Files{"etc/motd": "hello"}}}},
	} {
		digest := s.Upstream.PutImage(from, image)
		copyIn(t, s, from, "copy@"+digest)
		if got := s.Mirror.Digest("copy@" + digest); got != digest {
			t.Errorf("%s is in the mirror as %q", from, got)
		}
		check(t, validate.Image(s.Mirror.Image("copy@"+digest)))
	}
	if got := s.Mirror.Files("copy@" + s.Upstream.Digest(app)); got["etc/motd"] != "hello" || len(got) != 2 {
		t.Errorf("the image contains %v", got.names())
	}
	if got := s.Proxy.Stats().Hosts; got["index.docker.io"] == 0 || got[AuthHost] == 0 || got[CDNHost] == 0 || got[s.Mirror.Host] != 0 {
		t.Errorf("the proxy saw %v", got)
	}
}

func TestCountersShowRepeatedDownloads(t *testing.T) {
	s := New(t)
	s.Upstream.PutImage(app, Image{})
	copyIn(t, s, app, "one:1")
	once := s.Upstream.Stats()
	if once.BlobBytes < 10240 || once.BlobBytes != once.UniqueBlobBytes || once.Writes != 0 || s.Mirror.Stats().UploadBytes <= once.BlobBytes {
		t.Errorf("upstream counted %+v, the mirror %+v", once, s.Mirror.Stats())
	}
	s.Mirror.Empty()
	copyIn(t, s, app, "two:1")
	if twice := s.Upstream.Stats(); twice.BlobBytes != 2*once.BlobBytes || twice.UniqueBlobBytes != once.BlobBytes {
		t.Errorf("upstream counted %+v", twice)
	}
	s.Mirror.ResetStats()
	if !slices.Equal(s.Mirror.Repositories(), []string{"olm/two"}) || !slices.Equal(s.Mirror.Tags("two"), []string{"1"}) {
		t.Errorf("the mirror contains %v", s.Mirror.Repositories())
	}
	s.Mirror.Delete("two:1")
	if s.Mirror.Digest("two:1") != "" || s.Mirror.Stats().Requests != 0 {
		t.Errorf("the tag is still there, or the readers were counted: %+v", s.Mirror.Stats())
	}
}

func TestTagsCanBeMovedAndDeleted(t *testing.T) {
	s := New(t)
	first := s.Upstream.PutImage(app, Image{})
	second := s.Upstream.PutImage(app, Image{Seed: "rebuilt"})
	want := func(name, digest string) {
		t.Helper()
		if got, err := crane.Digest(name, client(s, Credentials{})...); got != digest || first == second {
			t.Errorf("%s is %q (%v), not %q", name, got, err, digest)
		}
	}
	want(app, second)
	want("quay.io/team/other@"+second, "")
	s.Upstream.Tag(app, first)
	want(app, first)
	s.Upstream.Delete(app)
	want(app, "")
	want("quay.io/team/app@"+first, first)
	s.Upstream.Delete("quay.io/team/app@" + first)
	want("quay.io/team/app@"+first, "")
}

func TestRegistriesRequireTheirCredentials(t *testing.T) {
	s := New(t)
	credentials := Credentials{"user", "right"}
	s.Upstream.PutImage(app, Image{})
	copyIn(t, s, app, "app:1")
	s.Upstream.RequireCredentials("quay.io", credentials)
	s.Mirror.RequireCredentials(credentials)
	for _, image := range []string{app, s.Mirror.Repository + "/app:1"} {
		for offered, status := range map[Credentials]int{{}: 401, {"user", "wrong"}: 401, credentials: 200} {
			_, err := crane.Manifest(image, client(s, offered)...)
			wantStatus(t, image+" with "+offered.Password, status, err)
		}
	}
	s.SetCredentials("docker.io", credentials)
	t.Setenv("DOCKER_CONFIG", s.Dir)
	s.Upstream.RequireCredentials("docker.io", credentials)
	s.Upstream.PutImage("private/app:1", Image{})
	_, err := remote.Get(name.MustParseReference("private/app:1"), remote.WithTransport(s.Transport()), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	wantStatus(t, "with the stored credentials", 200, err)
}

func TestBlobsComeFromSignedURLsThatExpire(t *testing.T) {
	s := New(t)
	digest := s.Upstream.PutBlob(app, []byte("0123456789"))
	_, _, body := fetch(t, s, "https://"+AuthHost+"/token?service=quay.io&scope=repository:team/app:pull", nil)
	var granted struct{ Token string }
	check(t, yaml.Unmarshal([]byte(body), &granted))
	bearer := http.Header{"Authorization": {"Bearer " + granted.Token}}
	blob := "https://quay.io/v2/team/app/blobs/" + digest
	_, header, _ := fetch(t, s, blob, bearer)
	signed := header.Get("Location")
	want := func(url string, header http.Header, status int, text string) {
		t.Helper()
		if got, _, body := fetch(t, s, url, header); got != status || !strings.Contains(body, text) {
			t.Errorf("%s gave %d %q", url, got, body)
		}
	}
	want(signed, http.Header{"Range": {"bytes=7-"}}, 206, "789")
	want(signed, bearer, 400, "")
	want(signed+"x", nil, 403, "")
	want("https://quay.io/v2/team/other/tags/list", bearer, 401, "")
	undo := s.Upstream.Wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if BlobOf(r) == digest {
			w = CutAfter(w, 4)
		}
		next.ServeHTTP(w, r)
	})
	want(signed, nil, 200, "0123 (cut)")
	undo()
	want(signed, nil, 200, "0123456789")
	s.Upstream.ExpireTokens()
	want(signed, nil, 403, "")
	want(blob, bearer, 401, "")
	s.Upstream.SetTokenLife(-time.Second)
	_, err := crane.ListTags("quay.io/team/app", client(s, Credentials{})...)
	wantStatus(t, "with tokens that are issued expired", 401, err)
}

func TestProxyRejectsBlockedHostsAndWrongCredentials(t *testing.T) {
	s := New(t)
	s.Upstream.PutFile("https://example.com/file", []byte("text"))
	s.Proxy.RequireCredentials(Credentials{"user", "p#ss"})
	s.Proxy.Deny("*.blocked.com")
	for url, want := range map[string]int{"http://example.com/file": 200, "https://example.com/file": 200, "https://example.com/other": 404, "http://a.blocked.com/": 403, "http://files.olm.svc/": 503} {
		if status, _, body := fetch(t, s, url, nil); status != want || (status == 200) == strings.Contains(body, "<html>") {
			t.Errorf("%s gave %d %q", url, status, body)
		}
	}
	outdated := s.Transport()
	outdated.Proxy = http.ProxyURL(s.Proxy.URL())
	s.Proxy.RequireCredentials(Credentials{"user", "changed"})
	if _, err := crane.Manifest(app, crane.WithTransport(outdated)); err == nil || !strings.Contains(err.Error(), "Proxy Authentication Required") {
		t.Errorf("got %v", err)
	}
}

type discard struct{ http.ResponseWriter }

func (discard) Write(p []byte) (int, error) { return len(p), nil }

func TestLinkLimitsStreamsToBothRates(t *testing.T) {
	for streams, want := range map[int]time.Duration{1: 10 * time.Second, 8: 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) { // on a fake clock
			start, total, done := time.Now(), &bucket{}, make(chan bool)
			for range streams {
				go func() {
					w := &slowWriter{ResponseWriter: discard{}, link: Link{StreamRate: 1000, TotalRate: 4000}, total: total}
					for range 100 {
						_, _ = w.Write(make([]byte, 100))
					}
					done <- true
				}()
			}
			for range streams {
				<-done
			}
			if got := time.Since(start).Round(time.Second); got != want {
				t.Errorf("%d streams took %s, not %s", streams, got, want)
			}
		})
	}
}

func TestCatalogsAreValidForOPM(t *testing.T) {
	s := New(t)
	bundles := append(s.Upstream.PutFixtures(), s.Upstream.PutPackage("etcd", "1.0.0", "1.1.0")...)
	bundles = append(bundles, s.Upstream.PutOperator(Operator{
		Package: "etcd", Version: "2.0.0+1", Replaces: "1.1.0", Skips: []string{"1.0.0"}, SkipRange: "<2.0.0", Requires: map[string]string{"ledger-operator": ">1.0.0"},
	}))
	for objects, kind := range map[bool]string{false: "olm.csv.metadata", true: "olm.bundle.object"} {
		s.Upstream.PutCatalog(CatalogImage, Catalog{Bundles: bundles, Objects: objects, Platforms: []string{"linux/amd64", "linux/s390x"}})
		copyIn(t, s, CatalogImage, Published)
		catalog := s.Mirror.Catalog(Published)
		want := declcfg.ChannelEntry{Name: "etcd.v2.0.0+1", Replaces: "etcd.v1.1.0", Skips: []string{"etcd.v1.0.0"}, SkipRange: "<2.0.0"}
		if diff := cmp.Diff(want, catalog.Channels[0].Entries[2]); diff != "" || len(catalog.Bundles) != len(bundles) {
			t.Errorf("%d bundles; %s", len(catalog.Bundles), diff)
		}
		var kinds []string
		for _, p := range catalog.Bundles[2].Properties {
			kinds = append(kinds, p.Type)
		}
		if !slices.Equal(kinds, []string{"olm.package", "olm.package.required", kind}) {
			t.Errorf("the properties are %v", kinds)
		}
		for _, b := range catalog.Bundles {
			for _, related := range b.RelatedImages {
				if s.Upstream.Digest(related.Image) == "" {
					t.Errorf("upstream lacks %s of %s", related.Image, b.Name)
				}
			}
		}
	}
	copyIn(t, s, bundles[0].Image, "bundle:1")
	if diff := cmp.Diff(bundles[0].Files, s.Mirror.Files("bundle:1")); diff != "" {
		t.Error(diff)
	}
}

func TestConfigMergesOverridesAndHasAUsableKey(t *testing.T) {
	s := New(t)
	text, err := os.ReadFile(s.Config("destination: {maxDepth: 2}\nsign: {publicKeys: [old.pub]}"))
	check(t, err)
	for _, want := range []string{"maxDepth: 2", "repository: " + s.Mirror.Repository, "key: " + s.Key().Private, "old.pub", s.Upstream.CAFile} {
		if !bytes.Contains(text, []byte(want)) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
	key, err := os.ReadFile(s.Key().Private)
	check(t, err)
	_, err = cosign.LoadPrivateKey(key, []byte(KeyPassword), nil)
	check(t, err)
}
