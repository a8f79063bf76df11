package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
)

// maxImports is how many imports a lock remembers, and so how far back an export's receipt may lie.
const maxImports = 256

func sameExport(a model.Export) func(model.Export) bool {
	return func(b model.Export) bool { return a.ID == b.ID }
}

// isLastImport says whether a publication came of the very export that is offered now.
func isLastImport(from *resolve.Import, last *model.Publication) bool {
	return len(last.Imports) > 0 && last.Imports[len(last.Imports)-1].ID == from.Export.ID
}

// admit refuses an import that is outdated, follows one that was skipped, or is of another catalog. last is empty before the first publication.
func admit(from *resolve.Import, last *model.Publication) error {
	if isLastImport(from, last) {
		return nil
	}
	var latest model.Export
	if len(last.Imports) > 0 {
		latest = last.Imports[len(last.Imports)-1]
	}
	follows := slices.ContainsFunc(from.Since, func(since model.Export) bool { return slices.ContainsFunc(last.Imports, sameExport(since)) })
	isNext := slices.ContainsFunc(from.Since, sameExport(latest)) // which outweighs a wrong clock
	switch {
	case !isNext && (from.Export.Time.Before(latest.Time) || slices.ContainsFunc(last.Imports, sameExport(from.Export))):
		return fault.Advise(fmt.Errorf("%s is outdated: it is %s, and the mirror has imported %s", from.Name, from.Export, latest),
			"import a newer one; --reset-lock forgets what was imported and published")
	case len(from.Since) > 0 && !follows:
		has := "none"
		if latest.ID != "" {
			has = latest.String()
		}
		return fault.Advise(fmt.Errorf("an export was skipped: %s follows export %s, which this mirror has not imported; its last was %s", from.Name, from.Since[0], has),
			"import that one first, or if it is lost, "+resolve.ExportAgain)
	case from.IsExport() && latest.ID != "" && !follows && withoutDigest(from.Source.Catalog) != withoutDigest(last.Source.Catalog):
		return fault.Advise(fmt.Errorf("%s is an export of %s, and would replace the mirror's catalog of %s", from.Name, from.Source.Catalog, last.Source.Catalog),
			"give it another destination.catalog; or to change the source, "+resolve.ExportAgain)
	}
	return nil
}

func withoutDigest(source string) string {
	name, _, _ := strings.Cut(source, "@sha256:")
	return name
}

// imports is the next publication's Imports.
func (p *placer) imports() []model.Export {
	if isLastImport(p.Import, p.previous) {
		return p.previous.Imports
	}
	all := append(slices.Clip(p.previous.Imports), p.Import.Export)
	return all[max(0, len(all)-maxImports):]
}
