package catalog_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/olm/catalog"
)

// BenchmarkLoad reads 400 packages of 15 bundles, each with 180 kB of embedded objects.
func BenchmarkLoad(b *testing.B) {
	dir := b.TempDir()
	file, err := os.Create(filepath.Join(dir, "catalog.json"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	data := base64.StdEncoding.EncodeToString([]byte(`{"text":"` + strings.Repeat("x", 13_500) + `"}`))
	objects := strings.Repeat(`, {"type": "olm.bundle.object", "value": {"data": "`+data+`"}}`, 10)
	for p := range 400 {
		var entries []string
		for v := range 15 {
			entries = append(entries, fmt.Sprintf(`{"name": "p%d.v%d", "replaces": "p%[1]d.v%[3]d"}`, p, v, v-1))
			fmt.Fprintf(out, `{"schema": "olm.bundle", "package": "p%d", "name": "p%[1]d.v%d", "image": "example.com/p:1", "properties": [
				{"type": "olm.package", "value": {"packageName": "p%[1]d", "version": "1.%d.0"}}%s]}`, p, v, objects)
		}
		fmt.Fprintf(out, `{"schema": "olm.package", "name": "p%d", "defaultChannel": "stable"}
			{"schema": "olm.channel", "package": "p%[1]d", "name": "stable", "entries": [%s]}`, p, strings.Join(entries, ","))
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	info, err := file.Stat()
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(info.Size())
	for b.Loop() {
		c, err := catalog.Load(b.Context(), os.DirFS(dir), b.TempDir())
		if err != nil || len(c.Names()) != 400 || c.Package("p0").Check() != nil {
			b.Fatal("the catalog did not load: ", err)
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "MB-from-OS")
	b.ReportMetric(float64(info.Size())/1e6, "MB-of-JSON")
}
