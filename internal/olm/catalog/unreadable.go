package catalog

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
)

// file is what was read of one file.
type file struct {
	name    string
	records []record // those before err
	err     error
}

func (f file) failure() error {
	return fault.Advise(fmt.Errorf("catalog file %s: %w", f.name, f.err), "fix the file, or list it in "+ignoreFile+" if it is not part of the catalog")
}

// isFlawOfFile tells an error in a file's content from one of this machine, or a limit of the whole catalog.
func isFlawOfFile(err error) bool {
	return errors.Is(err, errSyntax) || errors.Is(err, errTooBig) || errors.Is(err, errTooDeep) || errors.Is(err, errTooDense)
}

// markUnreadable makes each file that could not be read a flaw of its package. It fails if
// a file has no one package, since any could be in the unread part, or if no other package is left.
func (c *Catalog) markUnreadable(files []file) error {
	inDir := map[string]map[string]bool{}
	for _, f := range files {
		dir := path.Dir(f.name)
		for _, r := range f.records {
			if inDir[dir] == nil {
				inDir[dir] = map[string]bool{}
			}
			if r.hasOLMSchema() {
				inDir[dir][r.pkg] = true
			}
		}
	}
	var last error
	for _, f := range slices.Backward(files) {
		if f.err == nil {
			continue
		}
		last = f.failure()
		name := f.owner(inDir)
		if name == "" {
			return last
		}
		if c.packages[name] == nil {
			c.packages[name] = newPackage(name, nil)
		}
		c.packages[name].flaw = last
	}
	for _, p := range c.packages {
		if p.flaw == nil {
			return nil
		}
	}
	return last
}

// owner is the package that a file is named after, or that has its folder to itself. It is "" if there is none.
func (f file) owner(inDir map[string]map[string]bool) string {
	stem := strings.TrimSuffix(path.Base(f.name), path.Ext(f.name))
	if len(f.records) > 0 && !slices.ContainsFunc(f.records, func(r record) bool { return r.pkg != stem }) {
		return stem
	}
	if path.Dir(f.name) == "." {
		return ""
	}
	for dir := path.Dir(f.name); dir != "."; dir = path.Dir(dir) {
		switch names := slices.Collect(maps.Keys(inDir[dir])); {
		case len(names) == 1:
			return names[0]
		case len(names) > 1:
			return ""
		}
	}
	return path.Base(path.Dir(f.name))
}
