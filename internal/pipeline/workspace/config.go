package workspace

import (
	"errors"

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
	var file configFile
	_, err := readJSON(w.configPath(), Discover, &file)
	if _, isAbsent := errors.AsType[*unfinishedError](err); isAbsent {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return config.Parse(path, []byte(file.YAML))
}
