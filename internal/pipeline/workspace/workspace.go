// Package workspace holds the files through which the stages talk: a folder a
// stage, each file versioned and written atomically.
package workspace

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/recatalog/recatalog/internal/fault"
)

// Version is the format of the workspace's files.
const Version = 1

// Stage names a stage and its folder.
type Stage string

// The stages, in order.
const (
	Discover Stage = "discover"
	Copy     Stage = "copy"
	Rewrite  Stage = "rewrite"
	Sign     Stage = "sign"
	Publish  Stage = "publish"
)

// Stages lists the stages in order.
func Stages() []Stage { return []Stage{Discover, Copy, Rewrite, Sign, Publish} }

// Workspace is a folder, which need not exist yet.
type Workspace struct{ Dir string }

// Path is a file or folder of a stage.
func (w Workspace) Path(stage Stage, parts ...string) string {
	return filepath.Join(append([]string{w.Dir, string(stage)}, parts...)...)
}

// Scratch makes an empty folder for a stage, in place of what a killed run left there.
func (w Workspace) Scratch(stage Stage) (dir string, remove func(), err error) {
	dir = w.Path(stage, "scratch")
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return "", nil, unwritable(err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }, nil
}

func unwritable(err error) error {
	return fault.Advise(err, "check that the folder is writable and has room")
}

// WriteFile makes the file appear whole or not at all.
func WriteFile(path string, write func(io.Writer) error) error {
	return writeAtomically(filepath.Dir(path), true, func(w io.Writer) (string, error) { return path, write(w) })
}

// writeAtomically fills a temporary file in dir, and gives it the path that write returns.
func writeAtomically(dir string, durable bool, write func(io.Writer) (path string, err error)) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return unwritable(err)
	}
	file, err := os.CreateTemp(dir, ".partial-*")
	if err != nil {
		return unwritable(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	buffered := bufio.NewWriter(file)
	path, err := write(buffered)
	if err != nil {
		return err
	}
	err = errors.Join(buffered.Flush(), file.Chmod(0o644))
	if err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return unwritable(err)
	}
	return nil
}

// header starts every stage's JSON file.
type header struct {
	Version int `json:"version"`
}

func writeJSON[T any](path string, value T) error {
	return WriteFile(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", " ")
		return encoder.Encode(value)
	})
}

// readJSON reads a file that the given stage wrote.
func readJSON[T any](path string, writer Stage, value *T) (raw []byte, err error) {
	raw, err = os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &early{writer, path}
	} else if err != nil {
		return nil, err
	}
	var h header
	if err = json.Unmarshal(raw, &h); err == nil && h.Version > Version {
		return nil, fault.Advise(fmt.Errorf("%s has format %d, and this recatalog reads up to %d", path, h.Version, Version),
			"run every stage with the same recatalog")
	}
	if err == nil {
		err = json.Unmarshal(raw, value)
	}
	if err != nil || h.Version < 1 {
		return nil, fault.Advise(fmt.Errorf("%s is damaged", path), "run recatalog "+string(writer)+" again")
	}
	return raw, nil
}

// early is the error of a stage that runs before one that it needs.
type early struct {
	needs Stage
	path  string
}

func (e *early) Error() string {
	return fmt.Sprintf("the %s stage has not finished for this plan (%s is missing or old)", e.needs, e.path)
}

func (e *early) Advice() string {
	return "run recatalog " + string(e.needs) + " first, on this workspace"
}
