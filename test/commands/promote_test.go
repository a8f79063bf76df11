package commands

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror/history"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// publishUpTo offers app from 1.0.0 to 1.<minor>.0, runs, and returns the catalog's digest.
func (w *world) publishUpTo(minor int, flags ...string) string {
	w.t.Helper()
	var versions []string
	for n := range minor + 1 {
		versions = append(versions, fmt.Sprintf("1.%d.0", n))
	}
	w.offer(w.Upstream.PutPackage("app", versions...)...)
	w.run(flags...).ok()
	return w.published()
}

// history lists each publication as its number and its tags.
func (w *world) history(flags ...string) []string {
	w.t.Helper()
	listing := decode[history.Listing](w.t, w.command(append([]string{"history", "--output", "json"}, flags...)...).ok().stdout)
	return model.Convert(listing.Publications, func(p history.Publication) string {
		return strings.Join(append([]string{fmt.Sprint(p.Number)}, p.Tags...), " ")
	})
}

func TestPromoteMovesOneTagWithThePublicKeyAlone(t *testing.T) {
	w := newWorld(t)
	w.configure("")
	first := w.publishUpTo(0)
	w.configure("sign: {key: '', publicKeys: [" + w.Key().Public + "]}")
	w.Upstream.ResetStats()
	w.command("promote", "prod").ok("catalog:prod now names publication 1", "present and signed")
	expect.EqualFor(t, "requests upstream", w.Upstream.Stats().Requests, 0)
	w.publishUpTo(1, "--key", w.Key().Private)
	third := w.publishUpTo(2, "--key", w.Key().Private)
	expect.EqualFor(t, "prod after two runs", w.Mirror.Digest("catalog:prod"), first)

	w.command("promote", "staging").ok("publication 3")
	w.Mirror.ResetStats()
	w.command("promote", "prod", "--publication", "staging", "--dry-run").ok("would name publication 3", "in place of 1")
	w.command("promote", "staging").ok("already names publication 3")
	w.wroteNothing()
	expect.Equal(t, w.history(), []string{"1 prod", "2", "3 latest staging"})
	expect.Equal(t, w.history("--tag", "prod"), w.history())

	w.command("verify", "--tag", "prod").ok("catalog:prod@" + first)
	w.command("manifests", "--tag", "prod").ok("catalog:prod")
	w.command("report", "--tag", "prod", "--out", "-").ok("app.v1.0.0")
	lacks(t, w.command("images", "--tag", "prod").ok("operator:v1.0.0@").stdout, "v1.1.0")
	lacks(t, w.command("promote", "prod", "--publication", "3").ok().stdout, "stranded")
	expect.EqualFor(t, "prod", w.Mirror.Digest("catalog:prod"), third)
	expect.NoError(t, w.cosignVerify(w.Key(), w.Mirror.Repository+"/catalog:prod"))

	w.Mirror.Delete("quay.io/app/operator:" + ref.SignatureTag(w.Upstream.Digest("quay.io/app/operator:v1.2.0")))
	w.command("promote", "qa").exits(1, "the manifest is unsigned", "no tag was moved")
	expect.EqualFor(t, "qa", w.Mirror.Digest("catalog:qa"), "")
}

func TestPromoteRefuses(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "destination: {catalog: 'catalog:other'}")
	w.publishUpTo(0)
	w.configure(unsigned)
	w.publishUpTo(0)
	w.publishUpTo(1)
	w.retag("quay.io/app/operator:v1.0.0", "quay.io/app/operator:mine")
	w.command("promote", "latest").exits(2, "runs publish", "rollback")
	w.command("promote", "other").exits(2, "runs publish")
	w.command("promote", "catalog:prod").exits(2, "give a tag alone")
	w.command("promote", ref.KeepTag(w.published())).exits(2, "cannot be a catalog's tag")
	w.command("promote", "prod", "--publication", "7").exits(2, `no publication "7"`, "latest, other")

	w.configure(unsigned + "block: {bundles: [app.v1.1.0], images: [ghcr.io/app/operand]}")
	w.command("promote", "prod").exits(1, "app.v1.1.0: publication 2 has this bundle, which the config blocks", "ghcr.io/app/operand:v1.1.0 (in app.v1.1.0): publication 2 has this image")
	w.configure(unsigned)
	w.Mirror.Delete("ghcr.io/app/operand@" + w.Upstream.Digest("ghcr.io/app/operand:v1.1.0"))
	w.command("promote", "prod").exits(1, "(in app.v1.1.0): the manifest is missing")
	expect.EqualFor(t, "prod", w.Mirror.Digest("catalog:prod"), "")

	w.command("promote", "prod", "--publication", "1").ok("Signing is disabled")
	w.configure(unsigned + "destination: {catalog: 'catalog:prod'}")
	w.run().exits(2, "is promoted from the tag latest")
	w.command("rollback").exits(2, "recatalog promote prod --publication N")
}

func TestPromoteNamesWhoIsStranded(t *testing.T) {
	w := newWorld(t)
	w.publishUpTo(0)
	w.command("promote", "prod").ok()
	w.publishUpTo(2)
	w.configure(unsigned + "packages: [{name: app, upgradeFrom: 1.2.0}]")
	w.publishUpTo(3)
	expect.Equal(t, w.bundleNames(), []string{"app.v1.3.0"})
	w.command("promote", "prod", "--dry-run").ok("app.v1.0.0 in channel stable: no bundle of the channel upgrades from it")
	lacks(t, w.command("promote", "prod", "--publication", "2").ok().stdout, "stranded")
	w.command("promote", "prod", "--publication", "1").ok("app.v1.2.0 in channel stable: it is newer than the head, app.v1.0.0, and OLM does not downgrade")
}

func TestTagThatAnotherToolSetIsReadAsPromoted(t *testing.T) {
	w := newWorld(t)
	w.publishUpTo(0)
	w.retag(sandbox.Published, "catalog:prod")
	w.publishUpTo(1)
	expect.Equal(t, w.history(), []string{"1 prod", "2 latest"})
	w.command("verify", "--tag", "prod").ok("1 bundle,")
}

const movingTag = "quay.io/app/operand:latest"

// offerMoving offers an operator that names movingTag with no digest, and gives that tag a new image.
func (w *world) offerMoving(seed string) string {
	digest := w.Upstream.PutImage(movingTag, sandbox.Image{Seed: seed})
	w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": movingTag}})
	return digest
}

func TestRefreshLeavesTheImageTagsOfAPromotedPublication(t *testing.T) {
	w := newWorld(t)
	old := w.offerMoving("old")
	w.run().ok()
	w.offerMoving("new")
	for _, stage := range [][]string{{"discover", "--refresh"}, {"copy"}, {"rewrite"}, {"sign"}} {
		w.stage(stage...).ok()
	}
	w.command("promote", "prod").ok()
	w.stage("publish").exits(1, "prod has been promoted since discover")
	w.run("--refresh").ok("Published a new catalog")
	expect.EqualFor(t, "the image's tag", w.Mirror.Digest(movingTag), old)
	w.command("verify", "--tag", "prod").ok()
	w.command("verify").ok()
}

func TestPromoteThatFailsLeavesTheTag(t *testing.T) {
	w := newWorld(t)
	first := w.publishUpTo(0)
	w.command("promote", "prod").ok()
	w.publishUpTo(1)
	undo := w.Mirror.Wrap(refuse(http.MethodPut, "manifests/prod", http.StatusForbidden, "DENIED"))
	w.command("promote", "prod").exits(1, "cannot move the tag")
	undo()
	expect.EqualFor(t, "prod", w.Mirror.Digest("catalog:prod"), first)
	expect.Equal(t, w.history(), []string{"1 prod", "2 latest"})
}

func TestPendingImagesAreThoseThatPublishWouldAdd(t *testing.T) {
	w := newWorld(t)
	w.publishUpTo(0)
	w.offer(w.Upstream.PutPackage("app", "1.0.0", "1.1.0")...)
	for range 2 { // a scanner that has refused them once must see them again
		w.workspace = ""
		w.stage("discover").ok()
		w.stage("images", "--pending").exits(1, "run recatalog rewrite first")
		for _, stage := range []string{"copy", "rewrite", "sign"} {
			w.stage(stage).ok()
		}
		pending := strings.Fields(w.stage("images", "--pending").ok().stdout)
		expect.Equal(t, pending[2:], []string{w.pinned("ghcr.io/app/operand:v1.1.0"), w.pinned("quay.io/app/operator:v1.1.0")})
		expect.Contains(t, pending[0]+pending[1], "/bundles/app@", "/catalog@")
		for _, image := range pending {
			_, digest, _ := strings.Cut(image, "@")
			expect.EqualFor(t, "what a scanner pulls", w.Mirror.Digest(image), digest)
		}
	}
	w.stage("publish").ok()
	expect.Equal(t, w.command("images").ok().stdout, w.output("images.txt"))
	lacks(t, w.command("images", "--publication", "1").ok("v1.0.0@").stdout, "v1.1.0")
	w.run().ok()
	expect.Equal(t, w.stage("images", "--pending").ok().stdout, "")
}
