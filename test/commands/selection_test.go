package commands

import (
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestHoldKeepsAPackageThatUpstreamCanNoLongerGive(t *testing.T) {
	operator := func(w *world, version, channel string) sandbox.Bundle {
		return w.Upstream.PutOperator(sandbox.Operator{Package: "db", Version: version, Channels: []string{channel}})
	}
	const pinned = "packages: [{name: db, channels: stable, versions: 1.0.0}, web]"
	for name, c := range map[string]struct {
		config, says string
		db           func(*world) sandbox.Catalog
	}{
		"version withdrawn": {pinned, "version 1.0.0", func(w *world) sandbox.Catalog {
			return sandbox.Catalog{Bundles: []sandbox.Bundle{operator(w, "1.0.1", "stable")}}
		}},
		"channel withdrawn": {pinned, "channel stable", func(w *world) sandbox.Catalog {
			return sandbox.Catalog{Bundles: []sandbox.Bundle{operator(w, "1.0.1", "next")}}
		}},
		"package withdrawn": {pinned, "no longer in the source", func(*world) sandbox.Catalog { return sandbox.Catalog{} }},
		"package vanished":  {"", "no longer in the source", func(*world) sandbox.Catalog { return sandbox.Catalog{} }},
		"dependency gone":   {"packages: [web]", "dependency", func(*world) sandbox.Catalog { return sandbox.Catalog{} }},
		"two heads": {"", "multiple channel heads", func(w *world) sandbox.Catalog {
			return sandbox.Catalog{Bundles: []sandbox.Bundle{operator(w, "1.0.0", "stable"), operator(w, "1.0.1", "stable")}}
		}},
		"unreadable": {pinned, "db/catalog.json", func(*world) sandbox.Catalog {
			return sandbox.Catalog{Extra: sandbox.Files{"db/catalog.json": "{"}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.configure(unsigned + "onMissing: hold\n" + c.config)
			needs := map[string]string{"db": "1.0.0"}
			db := operator(w, "1.0.0", "stable")
			web := w.Upstream.PutOperator(sandbox.Operator{Package: "web", Version: "1.0.0", Requires: needs})
			next := w.Upstream.PutOperator(sandbox.Operator{Package: "web", Version: "1.1.0", Replaces: "1.0.0", Requires: needs})
			w.offer(db, web)
			w.run().ok()
			before := w.Mirror.Configs(sandbox.Published)["db/catalog.json"]

			upstream := c.db(w)
			upstream.Bundles = append(upstream.Bundles, web, next)
			w.Upstream.PutCatalog(sandbox.CatalogImage, upstream)
			for _, flags := range [][]string{nil, {"--refresh"}} {
				lacks(t, w.run(flags...).exits(3, "db (held", c.says).stdout, "No longer in the catalog")
				expect.EqualFor(t, "bundles", w.bundleNames(), []string{"db.v1.0.0", "web.v1.1.0"})
				expect.EqualFor(t, "the held package", w.Mirror.Configs(sandbox.Published)["db/catalog.json"], before)
				expect.EqualFor(t, "unmet dependencies", len(w.findings(model.Dependency)), 0)
			}
			w.command("verify").ok()

			w.offer(db, web, next)
			w.run().ok()
		})
	}
}

func TestInvalidPackageStopsOnlyItselfUnlessOnMissingIsFail(t *testing.T) {
	w := newWorld(t)
	forked := []sandbox.Bundle{w.Upstream.PutPackage("db", "1.0.0")[0], w.Upstream.PutPackage("db", "2.0.0")[0]}
	w.offer(append(forked, w.Upstream.PutPackage("web", "1.0.0")...)...)
	w.run().exits(1, "package db is invalid", "db.v1.0.0, db.v2.0.0", "excludePackages", "onMissing")
	for policy, code := range map[string]int{"hold": 3, "skip": 0} {
		w.configure(unsigned + "onMissing: " + policy)
		w.run().exits(code, "db (not published)", "multiple channel heads")
		expect.EqualFor(t, "bundles", w.bundleNames(), []string{"web.v1.0.0"})
		expect.EqualFor(t, "findings", w.findings(model.Unusable), []string{"stable"})
	}
	w.configure(unsigned + "excludePackages: [db, wbe]")
	w.run().ok(`excludePackages lists "wbe"`)

	w.configure(unsigned + "onMissing: skip")
	w.offer(forked...)
	w.run().exits(1, "no bundle is left", "multiple channel heads")
}

func TestPackageFlagWarnsBeforeAndNamesWhatLeft(t *testing.T) {
	w := newWorld(t)
	w.offer(w.Upstream.PutPackage("app", "1.0.0")[0], w.Upstream.PutPackage("db", "1.0.0")[0], w.Upstream.PutPackage("web", "1.0.0")[0])
	w.configure(unsigned + "onMissing: hold\npackages: [app, db, web]")
	lacks(t, w.run("--package", "web,db,app").ok().stderr, "--package")

	r := w.run("--package", "app").ok()
	expect.Contains(t, r.stderr, "published without db, web")
	expect.Contains(t, r.stdout, "1 package, 1 bundle", "db, web: the package was removed, because neither packages nor --package")
	expect.Contains(t, w.stage("summary").ok().stdout, "db, web: the package was removed")
	lacks(t, w.run("--package", "app").ok().stdout, "was removed")
}
