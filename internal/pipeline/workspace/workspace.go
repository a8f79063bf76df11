// Package workspace is the working directory that the stages share: a
// directory for each stage, with files that are versioned and written atomically.
package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Version is the format of the workspace's files.
const Version = 2

// Stage names a stage and its directory.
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

// Workspace is a directory, which need not exist yet.
type Workspace struct {
	Dir string

	isOneOfSeveral bool
}

// Path is a file or directory of a stage.
func (w Workspace) Path(stage Stage, parts ...string) string {
	return filepath.Join(append([]string{w.Dir, string(stage)}, parts...)...)
}

// RoomForLayers is how many bytes of inspected layers discover may keep for copy: 4 GiB, or a quarter of the free space if that is less.
func (w Workspace) RoomForLayers() int64 {
	space, _ := atomicfile.SpaceIn(w.Dir) // with no answer, there is none
	return min(4<<30, space.Free/4)
}

// Scratch makes an empty directory for a stage, in place of what a killed run left there.
func (w Workspace) Scratch(stage Stage) (dir string, remove func(), err error) {
	dir = w.Path(stage, "scratch")
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return "", nil, atomicfile.Unwritable(err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }, nil
}

func (w Workspace) files(stage Stage, prefix string) (paths []string) {
	entries, _ := os.ReadDir(w.Path(stage))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, w.Path(stage, entry.Name()))
		}
	}
	return paths
}

// writeJSON returns the digest of the file.
func writeJSON[T any](path string, value T) (digest string, err error) {
	digester := oci.NewDigester()
	err = atomicfile.Write(path, func(w io.Writer) error {
		// encoding/json would hold a large plan's text in memory, twice.
		encoder := jsontext.NewEncoder(io.MultiWriter(w, digester), jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.WithIndent(" "))
		return jsonv2.MarshalEncode(encoder, value)
	})
	return digester.Descriptor().Digest, err
}

// readJSON reads a file that the given stage wrote, and returns its digest.
func readJSON[T any](path string, writer Stage, value *T) (digest string, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", &unfinishedError{writer, path}
	} else if err != nil {
		return "", err
	}
	var h header
	err = json.Unmarshal(data, &h)
	if err == nil && h.Version > Version {
		return "", fault.Advise(fmt.Errorf("%s has format %d, and this recatalog reads up to %d", path, h.Version, Version),
			"run every stage with the same recatalog")
	}
	if err == nil && h.Version < 1 {
		err = errors.New("it has no version")
	}
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return "", fault.Advise(fmt.Errorf("%s is corrupt: %w", path, err), "run recatalog "+string(writer)+" again")
	}
	return ref.Digest(data), nil
}

// unfinishedError is the error of a stage that runs before one that it needs.
type unfinishedError struct {
	needs Stage
	path  string
}

// IsUnfinished says whether err is that of a stage that runs before one that it needs.
func IsUnfinished(err error) bool {
	_, is := errors.AsType[*unfinishedError](err)
	return is
}

func (e *unfinishedError) Error() string {
	return fmt.Sprintf("the %s stage has not finished for this plan (%s is missing or outdated)", e.needs, e.path)
}

func (e *unfinishedError) Advice() string {
	return "run recatalog " + string(e.needs) + " first, on this workspace"
}
