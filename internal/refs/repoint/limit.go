package repoint

import (
	"context"
	"fmt"

	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// Limits on a bundle's files and the catalog's copies of them, together.
const (
	maxMatches     = 100_000 // findings included
	maxCSVs        = 64      // each gets every setting and lists every image
	maxRelated     = 25_000  // entries that the CSVs list afterwards, at five nodes each
	maxCRDVersions = 128     // that one default is checked against; by aliases they may share a schema of any size
)

// tally counts what a bundle's files hold, since each may be within its own limits.
type tally struct{ matches, csvs int }

// find searches a file, and counts it unless that fails.
func (t *tally) find(ctx context.Context, file *splice.File) (scan.Result, error) {
	csvs := t.csvs
	for _, doc := range file.Docs {
		if scan.IsCSV(doc) {
			csvs++
		}
	}
	if csvs > maxCSVs {
		return scan.Result{}, fmt.Errorf("the bundle is over the limit of %d ClusterServiceVersions", maxCSVs)
	}
	found, err := scan.Find(ctx, file)
	if err != nil {
		return scan.Result{}, err
	}
	matches := t.matches + len(found.Matches) + len(found.Findings)
	if matches > maxMatches {
		return scan.Result{}, fmt.Errorf("the bundle is over the limit of %d references", maxMatches)
	}
	*t = tally{matches, csvs}
	return found, nil
}
