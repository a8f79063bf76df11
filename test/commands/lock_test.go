package commands

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/repoint"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestRunWithNoChangeCostsNextToNothing(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("")
	w.command("check").ok("Changed: nothing is published yet")
	w.run().ok()
	report := w.output("report.json")
	w.run().ok("The catalog has not changed")
	expect.EqualFor(t, "upstream requests", w.Upstream.Stats().Requests, 3)
	w.wroteNothing()
	expect.EqualFor(t, "the report", w.output("report.json"), report)
	w.command("check").ok("No change")
	w.run("--refresh").ok("The catalog has not changed")
	w.wroteNothing()
}

func TestNewBundleCostsOnlyItself(t *testing.T) {
	w := newWorld(t)
	app, db := w.Upstream.PutPackage("app", "1.0.0", "1.1.0"), w.Upstream.PutPackage("db", "1.0.0")
	w.configure(unsigned + "versions: all")
	w.offer(app[0], db[0])
	w.run().ok()
	newcomer := w.Upstream.PutOperator(sandbox.Operator{Package: "new", Version: "1.0.0"})
	w.offer(app[0], db[0], newcomer)
	w.run().ok("1 bundle added")
	stats := w.Upstream.Stats()
	expect.EqualFor(t, "requests about old bundles", asked(stats, "", "/app")+asked(stats, "", "/db"), 0)
	expect.EqualFor(t, "the new image's downloads: two configs and two layers, since its base is mounted", asked(stats, http.MethodGet, "/new/operator/blobs/"), 4)

	incremental := w.published()
	w.Mirror.Empty()
	w.run().ok()
	expect.EqualFor(t, "a first run's digest", w.published(), incremental)
}

func TestPublishedBundleKeepsItsDigestWhileANewOneResolvesAfresh(t *testing.T) {
	w := newWorld(t)
	const moving = "quay.io/app/operand:latest"
	old := w.Upstream.PutImage(moving, sandbox.Image{})
	operator := sandbox.Operator{Package: "app", Version: "1.0.0", Env: map[string]string{"OPERAND": moving}}
	first := w.Upstream.PutOperator(operator)
	w.configure(unsigned + "versions: all")
	w.offer(first)
	w.run().ok()
	published := w.Mirror.Bundle("app.v1.0.0")

	fresh := w.Upstream.PutImage(moving, sandbox.Image{Seed: "later"})
	operator.Version, operator.Replaces = "1.1.0", "1.0.0"
	w.offer(first, w.Upstream.PutOperator(operator))
	w.run().ok()
	expect.EqualFor(t, "the published bundle", w.Mirror.Bundle("app.v1.0.0"), published)
	expect.EqualFor(t, "the mirror's tag", w.Mirror.Digest(moving), old)
	expect.Contains(t, w.Mirror.Bundle("app.v1.1.0").CSV(), "value: "+w.pinned(moving))
	expect.EqualFor(t, "clashes", w.findings(model.TagConflict), []string{moving})

	w.configure(unsigned + "versions: all\ncluster: {pullSecret: mirror}")
	w.run().ok("2 rebuilt")
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "imagePullSecrets", old)

	w.workspace = ""
	w.stage("discover", "--refresh").ok()
	w.stage("copy").ok()
	w.stage("rewrite").ok()
	expect.EqualFor(t, "the tag before publish", w.Mirror.Digest(moving), old)
	w.stage("publish").ok()
	expect.EqualFor(t, "the tag after it", w.Mirror.Digest(moving), fresh)
	lacks(t, w.Mirror.Bundle("app.v1.0.0").CSV(), old)
	w.command("verify").ok()
}

func TestConfigChangeRebuildsOnlyTheBundlesThatItBearsOn(t *testing.T) {
	w := newWorld(t)
	w.offer(append(w.Upstream.PutPackage("app", "1.0.0"), w.Upstream.PutPackage("db", "1.0.0")...)...)
	w.run().ok()
	w.configure(unsigned + "images: {ignore: [ghcr.io/db]}")
	w.command("check").ok("the config has changed")
	w.run().ok("1 rebuilt")
	expect.EqualFor(t, "requests about app", asked(w.Upstream.Stats(), "", "/app"), 0)
	lacks(t, w.Mirror.Bundle("db.v1.0.0").CSV(), w.Mirror.Repository+"/ghcr.io")
	expect.EqualFor(t, "ignored", w.findings(model.Ignored), []string{"ghcr.io/db/operand:v1.0.0"})
	w.command("verify").ok("Not mirrored", "ghcr.io/db/operand:v1.0.0")
}

func TestRefreshRepairsWhatTheMirrorLost(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFixtures()
	w.configure("")
	w.run().ok()
	before := w.published()
	const image = "docker.io/library/postgres:17.2"
	w.Mirror.Delete("docker.io/library/postgres@" + w.Upstream.Digest(image))
	w.Mirror.Delete(w.Mirror.Catalog(sandbox.Published).Bundles[0].Image)
	expect.NoError(t, os.Remove(w.blobFile("ghcr.io/keysmith/agent:0.5.0")))
	expect.NoError(t, os.RemoveAll(filepath.Join(w.Mirror.Dir, "docker/registry/v2/repositories/olm/files")))
	w.command("verify").exits(1)
	w.run("--refresh").ok()
	expect.EqualFor(t, "the catalog", w.published(), before)
	expect.EqualFor(t, "the tag", w.Mirror.Digest(image), w.Upstream.Digest(image))
	w.command("verify").ok()
}

// blobFile is where the mirror stores an image's own layer.
func (w *world) blobFile(image string) string {
	w.t.Helper()
	manifest, err := w.Mirror.Image(image).Manifest()
	expect.NoError(w.t, err)
	hex := manifest.Layers[len(manifest.Layers)-1].Digest.Hex
	return filepath.Join(w.Mirror.Dir, "docker/registry/v2/blobs/sha256", hex[:2], hex, "data")
}

func (w *world) lockTag() string {
	w.t.Helper()
	return "catalog:lock-latest-" + ref.Hex(w.published())
}

func (w *world) retag(from, to string) {
	w.t.Helper()
	manifest, err := remote.Get(w.Mirror.Ref(from))
	expect.NoError(w.t, err)
	expect.NoError(w.t, remote.Put(w.Mirror.Ref(to), manifest))
}

func TestForgedLockStopsTheRun(t *testing.T) {
	unverified := []string{"does not verify", "sign.publicKeys", "--trust-lock sha256:", "--reset-lock"}
	misplaced := func(cause string) []string { return []string{cause, "delete the tag lock-latest-", "--reset-lock"} }
	forgeries := map[string]struct {
		says  []string
		forge func(w *world)
	}{
		"signed with another key": {unverified, func(w *world) {
			w.configure(fmt.Sprintf("images: {extra: [quay.io/evil/miner:1]}\nsign: {key: %q}", w.NewKey().Private))
			w.run("--reset-lock").ok()
		}},
		"unsigned": {unverified, func(w *world) {
			w.configure(unsigned + "images: {extra: [quay.io/evil/miner:1]}")
			w.run().ok()
		}},
		"an image that we signed": {misplaced("it is not a lock file"), func(w *world) { w.retag(sandbox.Published, w.lockTag()) }},
		"another destination's": {misplaced("it belongs to another catalog"), func(w *world) {
			w.configure("destination: {catalog: 'catalog:staging'}")
			w.run().ok()
			w.retag("catalog:lock-staging-"+ref.Hex(w.published()), w.lockTag())
		}},
		"an older catalog's": {misplaced("it belongs to another catalog"), func(w *world) {
			older := w.lockTag()
			w.offerOne(sandbox.Operator{Package: "app", Version: "2.0.0"})
			w.run().ok()
			w.retag(older, w.lockTag())
		}},
	}
	for name, forgery := range forgeries {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Upstream.PutImage("quay.io/evil/miner:1", sandbox.Image{})
			w.offerOne(sandbox.Operator{})
			w.configure("")
			w.run().ok()
			forgery.forge(w)
			w.configure("")
			w.run().exits(1, forgery.says...)
			w.wroteNothing()
			w.command("verify").exits(1, forgery.says[0])
			w.run("--reset-lock").ok()
			w.command("verify").ok()
			lacks(t, w.output("images.txt"), "miner")
		})
	}
}

func TestCatalogWithNoLockIsNotOverwritten(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	w.Mirror.Delete("catalog@" + w.Mirror.Digest(w.lockTag())) // unsigned, nothing else shows that the catalog is ours
	w.run().exits(1, "has no lock", "delete that tag", "--reset-lock")
	w.wroteNothing()
}

func TestKeyRotationSignsEverythingAgain(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.configure("")
	w.run().ok()
	before, next := w.published(), w.NewKey()
	w.configure(fmt.Sprintf("sign: {key: absent.key, publicKeys: [%q, %q]}", w.Key().Public, next.Public))
	w.command("check").ok("a new signing key")
	w.run("--key", next.Private).ok()
	w.command("check").ok("No change")
	expect.EqualFor(t, "the catalog", w.published(), before)
	signatures, err := w.Mirror.Image("catalog:" + ref.SignatureTag(before)).Manifest()
	expect.NoError(t, err)
	expect.EqualFor(t, "the catalog's signatures, the old key's too", len(signatures.Layers), 2)
	w.configure(fmt.Sprintf("sign: {key: %q}", next.Private))
	w.command("verify").ok("6 signatures")
	w.run().ok()
	w.wroteNothing()
}

func TestHeadsOnlyKeepsAPathFromWhatWasPublished(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0", "1.2.0", "1.3.0")
	w.offer(bundles[0])
	w.run().ok()
	w.offer(bundles[:3]...)
	w.run().ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0"})
	w.offer(bundles...)
	w.run().ok()
	expect.EqualFor(t, "bundles two runs on", w.bundleNames(), []string{"app.v1.1.0", "app.v1.2.0", "app.v1.3.0"})
}

func TestKillBeforeTheTagMovesLeavesCatalogAndLockTogether(t *testing.T) {
	w := newWorld(t)
	bundles := w.Upstream.PutPackage("app", "1.0.0", "1.1.0")
	w.offer(bundles[0])
	w.configure("")
	w.run().ok()
	w.offer(bundles...)
	undo := w.Mirror.Wrap(refuse(http.MethodPut, "/catalog/manifests/latest", http.StatusServiceUnavailable, "UNAVAILABLE"))
	w.run().exits(1)
	w.command("verify").ok()
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.0.0"})
	undo()
	w.run().ok()
	stats := w.Mirror.Stats()
	expect.EqualFor(t, "images and bundles pushed again", asked(stats, http.MethodPut, "/app/oper")+asked(stats, http.MethodPut, "/bundles/app/manifests/"), 0)
	expect.EqualFor(t, "the rerun's own lock, its signature, its two tags and the catalog's tag", asked(stats, http.MethodPut, "/catalog/manifests/"), 5)
	writes := slices.DeleteFunc(stats.Log, func(r sandbox.Request) bool { return r.Method != http.MethodPut || strings.Contains(r.Path, "/runs/") })
	expect.Contains(t, writes[len(writes)-2].Path, "/catalog/manifests/latest")
	expect.Contains(t, writes[len(writes)-1].Path, "/catalog/manifests/published-latest-")
}

func TestLostTagIsWrittenAgain(t *testing.T) {
	w := newWorld(t)
	const image = "quay.io/app/side:v1"
	digest := w.Upstream.PutImage(image, sandbox.Image{})
	app, db := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0", Env: map[string]string{"SIDE": image}}), w.Upstream.PutPackage("db", "1.0.0", "1.1.0")
	w.offer(app, db[0])
	w.run().ok()
	w.Mirror.Delete(image)
	w.offer(app, db[0], db[1])
	w.run().ok()
	expect.EqualFor(t, "the tag of an image that is carried", w.Mirror.Digest(image), digest)

	w.offer(db...)
	w.run().ok()
	w.Mirror.Delete("quay.io/app/side@" + digest)
	w.offer(app, db[0], db[1])
	w.run().ok()
	expect.EqualFor(t, "the tag of an image that is copied again", w.Mirror.Digest(image), digest)
}

func TestChangedEntryIsScannedAgain(t *testing.T) {
	w := newWorld(t)
	const image = "quay.io/app/only-in-the-catalog:v2"
	w.Upstream.PutImage(image, sandbox.Image{})
	operator := sandbox.Operator{Package: "app", Version: "1.0.0"}
	app := w.Upstream.PutOperator(operator)
	w.offer(app)
	w.run().ok()
	operator.Annotations = map[string]string{"must-gather-image": image}
	app.Files = operator.Files(t)
	w.offer(app)
	w.run().ok()
	lacks(t, w.Mirror.Configs(sandbox.Published)["app/catalog.json"], `"`+image)
	w.command("verify").ok()
}

func TestOldPublishDoesNotRollTheLockBack(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutImage("quay.io/olm/opm:1", sandbox.Image{})
	w.offerOne(sandbox.Operator{})
	w.run().ok()
	old := w.workspace
	w.configure(unsigned + "images: {extra: [quay.io/olm/opm:1]}")
	w.run().ok("The catalog has not changed")
	w.configure(unsigned)
	w.workspace = old
	w.Mirror.ResetStats()
	w.stage("publish").exits(1, "another run has published", "was not published")
	w.wroteNothing()
}

func TestPlatformsReachAPackageThatWasHeldWhenTheyChanged(t *testing.T) {
	w := newWorld(t)
	app, db := w.Upstream.PutPackage("app", "1.0.0")[0], w.Upstream.PutPackage("db", "1.0.0")[0]
	const settings = unsigned + "versions: all\nonMissing: hold\n"
	w.configure(settings + "images: {platforms: [linux/amd64]}")
	w.offer(app, db)
	w.run().ok()
	w.configure(settings)
	w.offer(app, db, w.broken(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0"}))
	w.run().exits(3)
	w.offer(app, db)
	w.run().ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), w.pinned("quay.io/app/operator:v1.0.0"))
}

func TestCheckTellsOfNewerRules(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	for _, stage := range []string{"discover", "copy", "rewrite"} {
		w.stage(stage).ok()
	}
	path := filepath.Join(w.workspace, "rewrite", "result.json")
	data, err := os.ReadFile(path)
	expect.NoError(t, err)
	older := strings.ReplaceAll(string(data), fmt.Sprintf(`"rules": %d`, repoint.RulesVersion), fmt.Sprintf(`"rules": %d`, repoint.RulesVersion-1))
	expect.NoError(t, os.WriteFile(path, []byte(older), 0o644))
	w.stage("publish").ok()
	w.command("check").ok("No change", "newer rewriting rules than those that built 1 bundle")
	w.run("--refresh").ok()
	lacks(t, w.command("check").ok().stdout, "newer rules")
}
