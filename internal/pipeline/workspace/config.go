package workspace

import (
	"github.com/recatalog/recatalog/internal/config"
)

func (w Workspace) configPath() string { return w.Path(Discover, "config.json") }

// WriteConfig keeps the config that the plan is made with.
func (w Workspace) WriteConfig(c *config.Config) error {
	text, err := c.Snapshot()
	if err == nil {
		_, err = writeJSON(w.configPath(), configFile{header{Version}, string(text)})
	}
	return err
}

// ReadConfig returns that config as if it were the file at path, or nil if none is kept.
func (w Workspace) ReadConfig(path string) (*config.Config, error) {
	for _, kept := range []string{w.catalogsPath(), w.configPath()} {
		var file configFile
		_, err := readJSON(kept, Discover, &file)
		if IsUnfinished(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		return config.Parse(path, []byte(file.YAML))
	}
	return nil, nil
}
