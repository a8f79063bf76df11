package commands

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// maxUniqueTags deletes the oldest tags of each repository, as Artifactory does. A manifest goes with its last tag.
func (w *world) maxUniqueTags(limit int) {
	var mu sync.Mutex
	byAge := map[string][]string{}
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") {
			next.ServeHTTP(rw, r)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		next.ServeHTTP(rw, r)
		repository := strings.TrimPrefix(repositoryOf(r), "olm/")
		pushed := repository + ":" + path.Base(r.URL.Path)
		tags := append(slices.DeleteFunc(byAge[repository], func(tag string) bool { return tag == pushed }), pushed)
		for ; len(tags) > limit; tags = tags[1:] {
			digest := w.Mirror.Digest(tags[0])
			w.Mirror.Delete(tags[0])
			if !slices.ContainsFunc(tags[1:], func(tag string) bool { return w.Mirror.Digest(tag) == digest }) {
				w.Mirror.Delete(repository + "@" + digest)
			}
		}
		byAge[repository] = tags
	})
}

func TestPlatformsThatATagLimitDeletesAreCopiedAgain(t *testing.T) {
	w := newWorld(t)
	versions := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	w.maxUniqueTags(6) // an image of two platforms has four
	w.offer(versions[0])
	w.run().ok()
	published := w.published()

	w.configure(unsigned + "destination: {catalog: 'other:latest'}")
	w.offer(versions[1])
	w.run().ok()
	w.configure(unsigned)
	w.offer(versions[0])
	w.command("verify").exits(1, "quay.io/app/operator@")
	w.command("check").ok("Changed", "the mirror has lost")

	w.run().exits(1, "is missing from the mirror", "limit on tags") // the repair has cost the index its tags
	w.run().ok()
	expect.EqualFor(t, "the catalog", w.published(), published)
	w.command("verify").ok()
	w.command("check").ok("No change")
}

func TestTagLimitThatIsTooLowPublishesNothing(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.maxUniqueTags(3)
	w.run().exits(1, "quay.io/app/operator", "limit on tags")
	expect.EqualFor(t, "the catalog's tag", w.published(), "")
}

// expire deletes every manifest of each image that has Quay's label, as Quay does when the time is up.
func (w *world) expire() (expired []string) {
	for _, repository := range w.Mirror.Repositories() {
		repository = strings.TrimPrefix(repository, "olm/")
		digests := map[string]bool{}
		for _, tag := range w.Mirror.Tags(repository) {
			config, err := w.Mirror.Image(repository + ":" + tag).ConfigFile()
			expect.NoError(w.t, err)
			if config.Config.Labels[oci.ExpiresLabel] != "" {
				digests[w.Mirror.Digest(repository+":"+tag)] = true
			}
		}
		for digest := range digests {
			w.Mirror.Delete(repository + "@" + digest)
		}
		if len(digests) > 0 {
			expired = append(expired, repository)
		}
	}
	return expired
}

func TestOnlyCopiesExpireOnQuayAndAreCopiedAgain(t *testing.T) {
	w := newWorld(t)
	const nightly = "quay.io/app/nightly"
	expiring := func(labels map[string]string) v1.Config {
		labels[oci.ExpiresLabel] = "2w"
		return v1.Config{Labels: labels}
	}
	w.Upstream.PutImage(nightly+":1", sandbox.Image{Config: expiring(map[string]string{})})
	bundle := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Related: []string{nightly + ":1"}})
	w.Upstream.PutImage(bundle.Image, sandbox.Image{Platforms: []string{"linux/amd64"}, Layers: []sandbox.Layer{{Files: bundle.Files}}, Config: expiring(map[string]string{})})
	w.Upstream.PutImage(sandbox.CatalogImage, sandbox.Image{Layers: []sandbox.Layer{{Files: sandbox.Files{"configs/app/catalog.json": sandbox.Catalog{Bundles: []sandbox.Bundle{bundle}}.Files(t)["app/catalog.json"]}}},
		Config: expiring(map[string]string{"operators.operatorframework.io.index.configs.v1": "/configs"})})

	warnings := w.run().ok().stderr

	expect.EqualFor(t, "warnings", strings.Count(warnings, nightly+` has the label quay.expires-after="2w"`), 1)
	published := w.published()
	expect.EqualFor(t, "what expires", w.expire(), []string{nightly})
	w.command("verify").exits(1, nightly)
	w.run().ok()
	expect.EqualFor(t, "the catalog", w.published(), published)
	w.command("verify").ok()
}
