// Package catalog reads, edits, writes and validates file-based catalogs.
// Only the upgrade graphs stay in memory; the blobs are spooled to disk.
package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/joelanford/ignore"
	"golang.org/x/sync/errgroup"
)

// The limits on a catalog. The public ones stay far below each.
const (
	maxFiles    = 100_000
	maxBlobs    = 1_000_000
	maxBlobSize = 64 << 20
	maxValues   = 2_000_000 // in one blob; each costs far more memory than its text
	maxDepth    = 200
	maxEntries  = 5_000 // in one channel; opm's validation costs their square

	maxObjectBytes = 8 << 30 // in files named by ref, each as often as it is named
)

// ErrLimit marks a catalog that is refused for its size or nesting.
var ErrLimit = errors.New("over the limit")

const ignoreFile = ".indexignore"

// Catalog is a file-based catalog. All but Replace is safe for concurrent use.
type Catalog struct {
	spoolDir string
	packages map[string]*Package
	others   []span // blobs that belong to no package
}

// Load reads every JSON or YAML file of fsys that no .indexignore excludes.
// The Catalog needs spoolDir for as long as it is used; the caller removes it.
// A package that is invalid, or has a file that cannot be parsed, still loads: see Package.Check.
func Load(ctx context.Context, fsys fs.FS, spoolDir string) (*Catalog, error) {
	names, err := listFiles(ctx, fsys)
	if err != nil {
		return nil, fmt.Errorf("list the catalog's files: %w", err)
	}
	spool, err := newSpool(spoolDir)
	if err != nil {
		return nil, err
	}
	files := make([]file, len(names))
	var objectBytes atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4)) // each may hold a blob in memory
	for n, name := range names {
		group.Go(func() error {
			records, err := readFile(groupCtx, fsys, name, spool, &objectFiles{fsys, path.Dir(name), &objectBytes})
			files[n] = file{name, records, err}
			if err != nil && !isFlawOfFile(err) {
				return fmt.Errorf("catalog file %s: %w", name, err)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), spool.close()); err != nil {
		return nil, err
	}

	c := &Catalog{spoolDir: spoolDir, packages: map[string]*Package{}}
	byPackage := map[string][]record{}
	for _, f := range files {
		for _, r := range f.records {
			byPackage[r.pkg] = append(byPackage[r.pkg], r)
		}
	}
	for name, own := range byPackage {
		if name != "" && slices.ContainsFunc(own, record.hasOLMSchema) {
			c.packages[name] = newPackage(name, own)
			continue
		}
		for _, r := range own {
			c.others = append(c.others, r.span)
		}
	}
	if err := c.markUnreadable(files); err != nil {
		return nil, err
	}
	return c, nil
}

// Names lists the packages, sorted.
func (c *Catalog) Names() []string { return slices.Sorted(maps.Keys(c.packages)) }

// Packages maps each name to its package. Replace does not change the map.
func (c *Catalog) Packages() map[string]*Package { return maps.Clone(c.packages) }

// Package is the package of that name, or nil.
func (c *Catalog) Package(name string) *Package { return c.packages[name] }

// Replace swaps one package for its blobs in r, which are JSON. Blobs of other
// packages are ignored, and if none is left the package is removed.
func (c *Catalog) Replace(ctx context.Context, name string, r io.Reader) error {
	spool, err := newSpool(c.spoolDir)
	if err != nil {
		return err
	}
	records, err := readRecords(ctx, splitJSON(r), spool, nil)
	if err := errors.Join(err, spool.close()); err != nil {
		return fmt.Errorf("read the published package %s: %w", name, err)
	}
	records = slices.DeleteFunc(records, func(r record) bool { return r.pkg != name })
	delete(c.packages, name)
	if len(records) > 0 {
		c.packages[name] = newPackage(name, records)
	}
	return nil
}

func listFiles(ctx context.Context, fsys fs.FS) ([]string, error) {
	var files []string
	seen := 0
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		seen++
		if seen > maxFiles {
			return fmt.Errorf("%w of %d files and directories", ErrLimit, maxFiles)
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if !entry.IsDir() && entry.Name() != ignoreFile {
			files = append(files, name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ignored, err := ignore.NewMatcher(fsys, ignoreFile)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(files, func(name string) bool { return ignored.Match(name, false) }), nil
}

// readFile goes by content and not by name, as opm does.
func readFile(ctx context.Context, fsys fs.FS, name string, spool *spool, objects *objectFiles) ([]record, error) {
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	read := func(split func(io.Reader) blobs) ([]record, error) {
		file, err := fsys.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readRecords(ctx, split(file), spool, objects)
	}
	records, err := read(splitJSON)
	if errors.Is(err, errSyntax) {
		// YAML may start with a brace too. If it is neither, report the error of the parser that got further.
		asYAML, yamlErr := read(splitYAML)
		if yamlErr == nil || len(asYAML) > len(records) || len(records) == 0 && errors.Is(err, errNoBrace) {
			records, err = asYAML, yamlErr
		}
	}
	hasCatalogExtension := slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(name)))
	if !hasCatalogExtension && len(records) == 0 && errors.Is(err, errSyntax) {
		return nil, nil // a README, a Dockerfile or the like
	}
	return records, err
}

// readRecords returns what it had read even when it fails. With no objects, it leaves refs as they are.
func readRecords(ctx context.Context, from blobs, spool *spool, objects *objectFiles) ([]record, error) {
	var records []record
	for blob, err := range from {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return records, err
		}
		r, err := newRecord(blob.stripped)
		if err == nil && r.bundle != nil && r.bundle.hasObjectRefs && objects != nil {
			blob.full, r, err = objects.inline(blob.full)
		}
		if err != nil {
			return records, fmt.Errorf("blob %d: %w", len(records)+1, err)
		}
		if r.bundle != nil {
			r.bundle.Sum = sha256.Sum256(blob.full)
		}
		r.span, err = spool.add(blob.full)
		if err != nil {
			return records, err
		}
		records = append(records, r)
	}
	return records, nil
}
