package commands

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const twoInside = "catalogs: [{catalog: catalog}, {catalog: '" + second + "'}]"

func newGapOfTwo(t *testing.T) *gap {
	g := newGap(t)
	g.offerTwo("1.0.0")
	g.outside, g.inside = twoCatalogs, twoInside
	return g
}

func TestSeveralCatalogsCrossInOneExport(t *testing.T) {
	g := newGapOfTwo(t)
	first := g.export()
	g.downloadedEachBlobOnce()
	g.take(first, "--dry-run").ok("# catalog:latest\nIt is export number 1", "# "+second+"\n", "db.v1.0.0")
	g.take(first).ok()
	g.within("verify").ok("# " + second)

	g.offerTwo("1.0.0", "1.1.0")
	for _, since := range []string{first, g.receipt()} {
		next := g.export(since)
		for name, text := range sandbox.ReadFiles(t, os.DirFS(next)) {
			if len(text) > 150_000 {
				t.Errorf("%s has %d bytes, so the base layer travels again", name, len(text))
			}
		}
		g.take(next).ok()
	}
	g.configure(unsigned + noSource + twoCatalogs + fmt.Sprintf("destination: {repository: %s/direct, pullAs: %[1]s}", g.Mirror.Repository))
	g.run().ok()
	expect.Equal(t, []string{g.published(), g.Mirror.Digest(second)}, []string{g.Mirror.Digest("direct/catalog:latest"), g.Mirror.Digest("direct/" + second)})
}

func TestCatalogThatFailsIsLeftOutOfTheExportAndKeepsItsReceipt(t *testing.T) {
	g := newGapOfTwo(t)
	first, without := g.export(), filepath.Join(t.TempDir(), "disk")
	g.take(first).ok()
	g.offerTwo("1.0.0", "1.1.0")
	undo := g.Upstream.Wrap(refuse("", "indexes/certified", http.StatusNotFound, "NAME_UNKNOWN"))
	g.exportTo(without, "--since", first).exits(1, "error: "+second+": ", "Exported ")
	undo()
	lacks(t, g.take(without).ok("Published a new catalog").stdout, second)

	last := g.export(without)
	g.take(last, "--dry-run").ok("It follows export number 1", "It follows export number 2")
	g.take(last).ok()
	g.within("images", "--catalog", second).ok("db/operator:v1.1.0")
}

func TestInsideChoosesAmongAnExportsCatalogs(t *testing.T) {
	g := newGapOfTwo(t)
	disk := g.export()
	for inside, says := range map[string]string{"packages: [app]": "move destination.catalog, packages", "catalogs: [{catalog: other}]": "none of the export's catalogs"} {
		g.inside = inside
		g.take(disk).exits(2, says, "{catalog: "+second+"}")
		g.wroteNothing()
	}
	g.inside = "destination: {repository: " + g.Mirror.Repository + "/one, catalog: renamed}"
	g.take(disk, "--catalog", "certified").ok()
	g.within("images").ok("db/operator")
	lacks(t, g.exportTo(t.TempDir(), "--catalog", "certified", "--since", g.receipt()).ok().stderr, "no receipt")

	g.inside = ""
	g.take(disk).ok("add to the config: catalogs: [{catalog: catalog:latest}, {catalog: " + second + "}]")
	g.inside = strings.ReplaceAll(twoInside, "'", "") // as the message has it
	g.within("verify").ok("# " + second)
}
