package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recatalog/recatalog/internal/airgap/export"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
	"github.com/recatalog/recatalog/internal/signature"
)

// exportedCatalog is one catalog in the JSON output of import --dry-run.
type exportedCatalog struct {
	Name string `json:"name,omitempty"`
	exportJSON
	Since  []exportJSON   `json:"since"`
	Source report.Catalog `json:"source"`
	counts
	Carried []string `json:"carried"`
	LeftOut int      `json:"leftOut"`
}

// checkExport is import --dry-run.
func (a *app) checkExport(ctx context.Context, dir string, keys *signature.Keys) error {
	e, err := export.Open(dir, keys.VerifyBlob)
	if err != nil {
		return err
	}
	if err := e.Check(ctx, a.progress.Meter("check", "files")); err != nil {
		return err
	}
	unlisted, err := e.Unlisted()
	if err != nil {
		return err
	}
	checked, size := e.Size()
	result := struct {
		*exportedCatalog                   // the only one
		Catalogs         []exportedCatalog `json:"catalogs,omitempty"`
		SignedBy         string            `json:"signedBy"`
		Recatalog        string            `json:"recatalog"`
		Checked          int               `json:"checked"`
		Bytes            int64             `json:"bytes"`
		Unlisted         []string          `json:"unlisted"`
	}{SignedBy: e.Signer, Recatalog: e.Recatalog, Checked: checked, Bytes: size, Unlisted: orEmpty(unlisted)}
	var text strings.Builder
	fmt.Fprintf(&text, "Verification passed for %s: its %s, %s in all, match the list that the key %s signed.\n", dir, count(checked, "file"), humanize.Bytes(uint64(size)), e.Signer)
	for _, catalog := range e.Catalogs {
		result.Catalogs = append(result.Catalogs, describeExported(&text, catalog, cmp.Or(e.Recatalog, "devel")))
	}
	if len(result.Catalogs) == 1 {
		result.exportedCatalog, result.Catalogs = &result.Catalogs[0], nil
	}
	writeList(&text, "Not part of the export, so neither checked nor imported", unlisted)
	return emit(a, result, func(out io.Writer) { fmt.Fprint(out, &text) })
}

func describeExported(out io.Writer, catalog *export.Catalog, version string) exportedCatalog {
	c := config.Defaults()
	c.ForExport()
	page := report.OfExport(catalog.Publication, c)
	var bundles []string
	for _, b := range catalog.Publication.Bundles() {
		if !b.LeftOut {
			bundles = append(bundles, b.Name)
		}
	}
	if catalog.Name != "" {
		fmt.Fprint(out, "\n", headingOf(catalog.Name))
	}
	fmt.Fprintf(out, "It is export %s, of %s, made by recatalog %s.\n", catalog.Export, page.Source.Name, version)
	_ = page.WriteText(out) // into memory
	for _, before := range catalog.Since {
		fmt.Fprintf(out, "It follows export %s. Whether a mirror has that one was not checked.\n", before)
	}
	writeList(out, "Bundles", bundles)
	s, since := page.Summary, model.Convert(catalog.Since, func(e model.Export) exportJSON { return exportJSON(e) })
	return exportedCatalog{catalog.Name, exportJSON(catalog.Export), orEmpty(since), page.Source,
		counts{s.Packages, s.Bundles, s.Images, s.Files, catalog.Publication.Count().Held}, orEmpty(bundles), page.Export.LeftOut}
}
