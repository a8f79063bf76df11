package commands

import (
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// verdicts is what a report says of each bundle, apart from the order of its findings.
func verdicts(r report.Report) map[string]string {
	all := map[string]string{}
	for _, pkg := range r.Packages {
		all[pkg.Name] = fmt.Sprint(pkg.Status, pkg.Offline)
		for _, b := range pkg.Bundles {
			all[b.Name] = fmt.Sprint(b.Offline, b.Reasons, b.After, b.Settings, len(b.References), len(b.Files))
		}
		for _, f := range pkg.Findings {
			all[fmt.Sprint(f.Kind, " ", f.Bundle, " ", f.Value)] = f.Why
		}
	}
	return all
}

// saysAsDirect compares the last import's report with a run's.
func (g *gap) saysAsDirect(config string) {
	g.t.Helper()
	imported := verdicts(g.report())
	g.matchesDirect(config)
	g.run("--allow-held").ok()
	if direct := verdicts(g.report()); !reflect.DeepEqual(imported, direct) {
		for key := range direct {
			if imported[key] == direct[key] {
				delete(imported, key)
				delete(direct, key)
			}
		}
		g.t.Errorf("the import says\n%q\nand a run\n%q", imported, direct)
	}
}

func TestEverythingCrossesAndGivesTheDigestOfADirectRun(t *testing.T) {
	g := newGap(t)
	g.putAnsible(operatorImage, "agent_image: "+embeddedAgent+"\ngone_image: ghcr.io/acme/gone:1\nrepository: ghcr.io/acme/untagged", "HELPER_IMAGE=ghcr.io/acme/helper:3")
	g.putImages(embeddedAgent, "ghcr.io/acme/helper:3", "ghcr.io/acme/tools:1", "ghcr.io/acme/listed:1", "ghcr.io/acme/new:2")
	g.Upstream.PutFile("https://github.com/acme/notes.txt", []byte("notes"))
	app := g.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.0.0",
		Env: map[string]string{"A_IMAGE": "ghcr.io/acme/old:1", "B_IMAGE": "ghcr.io/acme/ignored:1", "C_IMAGE": "ghcr.io/acme/absent:1"}})
	g.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: append(g.Upstream.PutFixtures(), app), Platforms: []string{"linux/amd64", "linux/arm64"}})
	const taken = "versions: all\nimages: {%s platforms: [linux/amd64], extra: [ghcr.io/acme/tools:1], ignore: [ghcr.io/acme/ignored], substitute: [{from: ghcr.io/acme/old:1, to: ghcr.io/acme/new:2}]}\n" +
		"packages: [{name: karmada-operator}, {name: ledger-operator}, {name: app, %s images: [ghcr.io/acme/listed:1], files: [{url: 'https://github.com/acme/notes.txt'}]}]\n"
	const set, env = "files: {baseURL: 'http://files.plant.test'}\ncluster: {pullSecret: plant}\n", "env: {TOOLS: '${image ghcr.io/acme/tools:1}'},"
	g.outside = fmt.Sprintf(taken, "", "")
	g.inside = set + "images: {pin: all}\npackages: [{" + env + " name: app}]\nsign: {key: " + g.NewKey().Private + "}"
	disk := g.export()
	g.downloadedEachBlobOnce()
	noSecretIn(t, disk)
	outside := decode[report.Report](t, sandbox.ReadFiles(t, os.DirFS(disk))["report.json"])

	g.take(disk).ok("Published a new catalog")
	expect.Equal(t, outside.Summary, g.report().Summary)
	g.mirrors("ghcr.io/acme/tools:1", true)
	g.within("verify").ok("Verification passed", "2 files")
	g.within("manifests").ok("kind: CatalogSource")
	g.within("report", "--out", "-").ok("karmada-operator")
	g.inside = strings.Replace(g.inside, "\nsign:", "\n#", 1)
	g.saysAsDirect(set + fmt.Sprintf(taken, "pin: all,", env))
}

func TestOnlyWhatChangedTravels(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	first := g.export()
	expect.EqualFor(t, "layers on the first disk", len(layersOn(t, first)), 2)
	g.take(first).ok()
	g.matchesDirect("")

	for _, since := range []string{first, g.receipt()} {
		lacks(t, sandbox.ReadFiles(t, os.DirFS(strings.TrimSuffix(since, "receipt.json")))["receipt.json"], g.Mirror.Host, "olm/")
		same := g.export(since)
		expect.EqualFor(t, "requests for images with no change", asked(g.Upstream.Stats(), "", "/app"), 0)
		expect.EqualFor(t, "layers with no change", len(layersOn(t, same)), 0)
		g.take(same).ok("has not changed")
		first = same
	}

	g.release("1.0.0", "1.1.0", "1.2.0")
	second := g.export(first)
	expect.EqualFor(t, "layers of two new versions", len(layersOn(t, second)), 2)
	g.take(second).ok("2 bundles added")
	g.versionsAre("app.v1.1.0", "app.v1.2.0")
	g.within("verify").ok()
	g.saysAsDirect("")
	g.take(second).ok("has not changed")
	g.wroteNothing()
}

func TestSkippedOutdatedAndForeignExportsAreNamed(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	first := g.export()
	g.release("1.0.0", "1.1.0")
	lost := g.export(first)
	third := g.export(lost)
	g.refuses(third, "an export was skipped", "follows export number 2", "its last was none")
	g.take(first).ok()
	g.refuses(third, "an export was skipped", "its last was number 1", "recatalog receipt")

	replacement := g.export(g.receipt())
	g.take(replacement).ok("1 bundle added")
	g.refuses(lost, "is outdated")
	g.refuses(first, "is outdated")

	g.within("import", replacement, "--signed-by", g.NewKey().Public).exits(1, "export.json is not signed by the key of --signed-by")
	g.Upstream.PutCatalog("quay.io/other/catalog:v1", sandbox.Catalog{Bundles: g.Upstream.PutPackage("other", "1.0.0")})
	foreign := t.TempDir()
	g.exportTo(foreign, "--from", "quay.io/other/catalog:v1").ok()
	g.refuses(foreign, "is an export of quay.io/other/catalog:v1, and would replace")
}

func TestExportThatKnowsNothingOfTheMirrorCutsNoUpgradePath(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	g.take(g.export()).ok()
	g.offer(append(g.heavyPackage("app", "1.0.0", "1.1.0", "1.2.0"), g.Upstream.PutPackage("other", "1.0.0")...)...)
	blind := g.export()
	g.refuses(blind, "app.v1.0.0 was published here, and has no upgrade path", "--since")
	g.inside = "onMissing: hold"
	g.take(blind).exits(3, "app (held")
	g.versionsAre("app.v1.0.0", "other.v1.0.0")
	g.take(g.export(g.receipt())).ok()
	g.versionsAre("app.v1.1.0", "app.v1.2.0", "other.v1.0.0")
}

func TestOneExportServesMirrorsInDifferentStates(t *testing.T) {
	g := newGap(t)
	second := []string{"--to", g.Mirror.Repository + "/second"}
	g.release("1.0.0")
	first := g.export()
	g.take(first).ok()
	g.release("1.0.0", "1.1.0")
	g.take(g.export(), second...).ok()
	g.release("1.0.0", "1.1.0", "1.2.0")
	both := g.export(g.receipt(), g.receipt(second...))
	expect.EqualFor(t, "layers that one of them lacks", len(layersOn(t, both)), 2)
	g.take(both).ok()
	g.take(both, second...).ok()
	g.versionsAre("app.v1.1.0", "app.v1.2.0")
	g.within(append([]string{"verify"}, second...)...).ok("2 bundles")
}

func TestHeldPackageCrossesWithWhatItDependsOn(t *testing.T) {
	g := newGap(t)
	g.outside = "onMissing: hold\npackages: [{name: app}, {name: other}]"
	app := func(version, replaces, db string, related ...string) sandbox.Bundle {
		return g.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: version, Replaces: replaces, Requires: map[string]string{"db": db}, Related: related})
	}
	old, db := app("1.0.0", "", "<2.0.0"), g.Upstream.PutPackage("db", "1.0.0", "2.0.0")
	g.offer(append(g.Upstream.PutPackage("other", "1.0.0"), old, db[0])...)
	first := g.export()
	g.take(first).ok()
	g.matchesDirect(g.outside)

	broken := app("2.0.0", "1.0.0", ">=2.0.0", "ghcr.io/acme/late:1")
	g.Upstream.Delete("ghcr.io/acme/late:1")
	g.offer(append(g.Upstream.PutPackage("other", "1.0.0", "1.1.0"), old, broken, db[0], db[1])...)
	second := t.TempDir()
	g.exportTo(second, "--since", first).exits(3, "ghcr.io/acme/late:1")
	g.take(second).exits(3, "app (held", "ghcr.io/acme/late:1")
	g.versionsAre("app.v1.0.0", "db.v1.0.0", "other.v1.1.0")
	g.matchesDirect(g.outside)

	// Upstream then drops the held version, so only the mirror knows what it needs.
	g.offer(append(g.Upstream.PutPackage("other", "1.0.0", "1.1.0"), broken, db[1])...)
	third := t.TempDir()
	g.exportTo(third, "--since", second, "--allow-held").ok()
	g.take(third).exits(3, "db (held")
	g.versionsAre("app.v1.0.0", "db.v1.0.0", "other.v1.1.0")

	g.putImages("ghcr.io/acme/late:1")
	g.take(g.export(third)).ok()
	g.versionsAre("app.v2.0.0", "db.v2.0.0", "other.v1.1.0")
	g.within("verify").ok()
}

func TestLayerThatUpstreamLostHoldsItsPackageOutside(t *testing.T) {
	g := newGap(t)
	g.outside = "onMissing: hold"
	g.offer(append(g.Upstream.PutPackage("app", "1.0.0"), g.Upstream.PutPackage("other", "1.0.0")...)...)
	g.Upstream.Wrap(refuse(http.MethodGet, "/app/operand/blobs/", http.StatusNotFound, "BLOB_UNKNOWN"))
	disk := t.TempDir()
	g.exportTo(disk).exits(3, "ghcr.io/app/operand")
	lacks(t, sandbox.ReadFiles(t, os.DirFS(disk))["images.txt"], "/app/")
	g.take(disk).exits(3, "ghcr.io/app/operand")
	g.versionsAre("other.v1.0.0")
}

func TestWhatTheMirrorHoldsSurvivesItsRemovalUpstream(t *testing.T) {
	g := newGap(t)
	g.outside = "onMissing: skip\nimages: {extra: [ghcr.io/acme/tools:1]}"
	g.putImages("ghcr.io/acme/tools:1")
	g.release("1.0.0")
	first := g.export()
	g.take(first).ok()
	want := g.published()
	g.Upstream.Delete(operatorImage)
	g.Upstream.Delete("ghcr.io/acme/tools:1")
	second := t.TempDir()
	g.exportTo(second, "--since", first, "--refresh").ok("leaves out 1 bundle")
	g.take(second).ok()
	expect.Equal(t, g.published(), want)
	expect.Equal(t, g.findings(model.RemovedUpstream), []string{"ghcr.io/acme/tools:1", operatorImage})
}

func TestInsideRebuildsForNewSettingsFromItsOwnMirror(t *testing.T) {
	g := newGap(t)
	g.putAnsible(operatorImage, "agent_image: "+embeddedAgent)
	g.putImages(embeddedAgent, "ghcr.io/acme/tools:1")
	g.offerOne(sandbox.Operator{})
	first := g.export()
	g.take(first).ok()
	empty := g.export(first)
	g.take(empty).ok()

	g.inside = "packages: [{name: app, env: {AGENT: '${image " + embeddedAgent + "}'}}]"
	g.take(empty).ok("1 rebuilt")
	g.verdictIs(model.Ready)
	g.matchesDirect(g.inside)

	g.inside = "onMissing: hold\npackages: [{name: app, env: {TOOLS: '${image ghcr.io/acme/tools:1}'}}]"
	g.refuses(empty, "ghcr.io/acme/tools:1", "add it under images.extra in the config that export uses")
	g.outside = "images: {extra: [ghcr.io/acme/tools:1]}"
	g.take(g.export(empty)).ok("1 rebuilt")
	g.matchesDirect(g.inside)
}

func TestNameThatOnlyTheOutsideOverridesIsNotCalledReady(t *testing.T) {
	g := newGap(t)
	g.putAnsible(operatorImage, "agent_image: "+embeddedAgent)
	g.putImages(embeddedAgent, "ghcr.io/acme/agent:2.0")
	g.offerOne(sandbox.Operator{})
	g.outside = "packages: [{name: app, env: {AGENT: '${image ghcr.io/acme/agent:2.0}'}}]"
	disk := g.export()
	g.take(disk).ok("give")
	g.verdictIs(model.Incomplete)
	g.mirrors("ghcr.io/acme/agent@"+g.Upstream.Digest("ghcr.io/acme/agent:2.0"), true) // the disk's receipt says so
	g.inside = g.outside
	g.take(disk).ok()
	g.verdictIs(model.Ready)
}

func TestMovedTagIsFollowedOnlyByARefresh(t *testing.T) {
	g := newGap(t)
	const moving = "ghcr.io/acme/agent:stable"
	g.Upstream.PutImage(moving, sandbox.Image{Layers: []sandbox.Layer{{Seed: "old", Size: 10}}})
	g.offerOne(sandbox.Operator{Env: map[string]string{"AGENT": moving}})
	first, old := g.export(), g.Upstream.Digest(moving)
	g.take(first).ok()
	g.direct("")
	g.Upstream.PutImage(moving, sandbox.Image{Layers: []sandbox.Layer{{Seed: "new", Size: 10}}})
	second := g.export(first)
	g.take(second).ok()
	expect.Equal(t, g.Mirror.Digest(moving), old)

	third := t.TempDir()
	g.exportTo(third, "--since", second, "--refresh").ok()
	g.take(third).ok()
	expect.Equal(t, g.Mirror.Digest(moving), g.Upstream.Digest(moving))
	g.run("--refresh").ok()
	expect.Equal(t, g.published(), g.Mirror.Digest("direct/"+sandbox.Published))
}

func TestWhatTheMirrorLostComesAgainByItsReceipt(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	first := g.export()
	g.take(first).ok()
	layers, err := g.Mirror.Image(operatorImage).Layers()
	expect.NoError(t, err)
	digest, err := layers[1].Digest()
	expect.NoError(t, err)
	g.Mirror.Delete("quay.io/app/operator@" + g.Mirror.Digest(operatorImage))
	expect.NoError(t, os.Remove(g.Mirror.BlobFile(digest.String())))
	g.refuses(g.export(first), "the export leaves out this image, which the mirror does not have", "recatalog receipt")

	g.within("receipt").ok("has lost parts of 1 artifact", "app: 1.0.0")
	repair := g.export(g.receipt())
	g.take(repair, "--refresh").ok()
	g.within("verify").ok()
}

func TestReceiptMakesNothingTrusted(t *testing.T) {
	g := newGap(t)
	g.release("1.0.0")
	honest := sandbox.ReadFiles(t, os.DirFS(g.export()))["receipt.json"]
	start, end := strings.Index(honest, `"exports"`), strings.Index(honest, `"source"`)
	forged := g.writeConfig("forged.json", honest[:start]+honest[end:]) // an empty mirror claims to hold all of it
	g.refuses(g.export(forged), "the export leaves out", "which the mirror does not have")
}

func TestImportFromAMirrorNestsNoNames(t *testing.T) {
	g := newGap(t)
	dmz := g.Mirror.Repository + "/dmz"
	source := dmz + "/catalog:latest"
	g.putAnsible(operatorImage, "agent_image: "+embeddedAgent+"\ngone_image: ghcr.io/acme/gone:1")
	g.putImages(embeddedAgent)
	offer := func(versions ...string) {
		g.offer(append(g.Upstream.PutFixtures(), g.Upstream.PutPackage("app", versions...)...)...)
	}
	const taken = "onMissing: hold\nimages: {platforms: [linux/amd64]}\n"
	publish := func(code int) {
		g.configure(taken + "destination: {repository: " + dmz + ", maxDepth: 3, pullAs: dmz.test/olm}\nfiles: {baseURL: 'http://files.dmz.test'}\ncluster: {pullSecret: dmz}")
		g.run().exits(code)
	}
	offer("1.0.0")
	publish(0)
	g.within("import", source, "--signed-by", g.NewKey().Public, "--workspace", t.TempDir()).exits(1, "does not verify", "--signed-by")
	g.take(source).ok("Published")
	g.mirrors(embeddedAgent, true)
	g.within("verify").ok()
	g.saysAsDirect(taken)
	g.take(source).ok("has not changed")
	g.wroteNothing()

	offer("1.0.0", "1.1.0")
	g.Upstream.Delete("ghcr.io/app/operand:v1.1.0")
	publish(3)
	g.take(source).exits(3, "app (held")
	g.matchesDirect(taken)
	fresh := g.Mirror.Repository + "/fresh"
	g.take(source, "--to", fresh).exits(3, "app (held")
	g.within("verify", "--to", fresh).ok()

	offer("1.0.0", "1.1.0")
	publish(0)
	g.take(source).ok("1 bundle added, 0 rebuilt")
	expect.EqualFor(t, "reads of another package's images", asked(g.Mirror.Stats(), "", "dmz/docker.io"), 0)
	g.matchesDirect(taken)
	g.take(g.Mirror.Repository+"/catalog").exits(2, "own catalog")
}
