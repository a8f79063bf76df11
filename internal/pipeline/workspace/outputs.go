package workspace

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/recatalog/recatalog/internal/atomicfile"
)

// subscriptionsDir is the one directory among the outputs.
const subscriptionsDir = "subscriptions"

// StagedOutputs are publish's files, written but not yet in place.
type StagedOutputs struct {
	workspace Workspace
	dir       string
	// Discard removes what Commit has not moved.
	Discard func()
}

// StageOutputs writes the outputs, by their paths below publish/, and the summary that the run ends with.
func (w Workspace) StageOutputs(p *Plan, summary string, outputs map[string]func(io.Writer) error) (*StagedOutputs, error) {
	dir, remove, err := w.Scratch(Publish)
	if err != nil {
		return nil, err
	}
	err = writeResult(p, filepath.Join(dir, resultName), resultFile{Summary: summary})
	for name, write := range outputs {
		if err == nil {
			err = atomicfile.Write(filepath.Join(dir, filepath.FromSlash(name)), write)
		}
	}
	if err != nil {
		remove()
		return nil, err
	}
	return &StagedOutputs{w, dir, remove}, nil
}

// Commit moves the outputs into place, and clears the failures that the run has since made good.
func (s *StagedOutputs) Commit() error {
	entries, err := os.ReadDir(s.dir)
	// A dropped package's Subscription must not linger, to be applied with the rest.
	for _, stale := range append(s.workspace.failurePaths(), s.workspace.Path(Publish, subscriptionsDir)) {
		err = errors.Join(err, os.RemoveAll(stale))
	}
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(s.dir, entry.Name()), s.workspace.Path(Publish, entry.Name())))
	}
	return err
}
