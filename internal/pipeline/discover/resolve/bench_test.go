package resolve

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// Each package requires the next by name, and the one before by its API. The time for each should not grow with their number.
func BenchmarkAddRequires(b *testing.B) {
	const blobs = `{"schema": "olm.package", "name": "p%[1]d", "defaultChannel": "stable"}
		{"schema": "olm.channel", "package": "p%[1]d", "name": "stable", "entries": [{"name": "v1"}]}
		{"schema": "olm.bundle", "package": "p%[1]d", "name": "v1", "image": "example.com/bundle:v1", "properties": [
			{"type": "olm.package", "value": {"packageName": "p%[1]d", "version": "1.0.0"}},
			{"type": "olm.gvk", "value": {"group": "g%[1]d", "version": "v1", "kind": "K"}},
			{"type": "olm.gvk.required", "value": {"group": "g%[2]d", "version": "v1", "kind": "K"}},
			{"type": "olm.package.required", "value": {"packageName": "p%[3]d", "versionRange": ">=1.0.0"}}]}`
	for _, size := range []int{500, 5000} {
		var text []byte
		var packages []model.Package
		for n := range size {
			text = fmt.Appendf(text, blobs, n, n-1, n+1)
			packages = append(packages, model.Package{Name: fmt.Sprint("p", n), Bundles: []*model.Bundle{{Name: "v1"}}})
		}
		source, err := catalog.Load(b.Context(), fstest.MapFS{"catalog.json": {Data: text}}, b.TempDir())
		if err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				addRequires(source, packages)
			}
			if got := fmt.Sprint(packages[1].Bundles[0].Requires); got != "[{p0 []} {p2 []}]" {
				b.Errorf("p1 requires %s", got)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/package")
		})
	}
}
