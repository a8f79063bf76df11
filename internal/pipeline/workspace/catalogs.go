package workspace

import (
	"os"
	"path/filepath"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
)

const catalogsDir = "catalogs"

// ForCatalog is the directory of one of several catalogs, by its name and tag.
func (w Workspace) ForCatalog(name string) Workspace {
	return Workspace{Dir: filepath.Join(w.Dir, catalogsDir, config.Slug(name)), isOneOfSeveral: true}
}

// Blobs holds what discover has fetched, so that no later stage, and no other catalog, fetches it again:
// manifests, bundles, the catalog's layers, files and inspected layers.
func (w Workspace) Blobs() *blobdir.Dir {
	var others []string
	if parent := filepath.Dir(w.Dir); w.isOneOfSeveral {
		entries, _ := os.ReadDir(parent) // there may be none yet
		for _, entry := range entries {
			if entry.Name() != filepath.Base(w.Dir) {
				others = append(others, Workspace{Dir: filepath.Join(parent, entry.Name())}.Path(Discover, "blobs"))
			}
		}
	}
	return blobdir.New(w.Path(Discover, "blobs"), others...)
}

type catalogsFile struct {
	configFile
	Catalogs []string `json:"catalogs"`
}

func (w Workspace) catalogsPath() string { return filepath.Join(w.Dir, catalogsDir+".json") }

// WriteCatalogs keeps a config that has several catalogs, and the names of those that a run is about to take.
func (w Workspace) WriteCatalogs(c *config.Config, names []string) error {
	text, err := c.Snapshot()
	if err == nil {
		_, err = writeJSON(w.catalogsPath(), catalogsFile{configFile{header{Version}, string(text)}, names})
	}
	return err
}

// Catalogs lists those names. It is empty if the last run's config had one catalog.
func (w Workspace) Catalogs() ([]string, error) {
	var file catalogsFile
	_, err := readJSON(w.catalogsPath(), Discover, &file)
	if IsUnfinished(err) {
		return nil, nil
	}
	return file.Catalogs, err
}
