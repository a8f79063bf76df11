package workspace

import (
	"fmt"
	"os"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// Failed is the failures of one stage, or of one shard.
type Failed struct {
	Stage    Stage
	Failures fault.List
}

// RecordFailures stores a stage's failures for Summary, or clears them if err is nil.
// A later stage records nothing where there is no plan, so that a mistyped --workspace leaves no directory behind.
func (w Workspace) RecordFailures(stage Stage, shard Shard, err error) error {
	if stage != Discover && !w.HasPlan() {
		return nil
	}
	path := w.Path(stage, "failures.json")
	if shard.Count > 1 {
		path = w.Path(stage, shard.file("failures"))
	}
	if err == nil {
		return os.RemoveAll(path)
	}
	_, err = writeJSON(path, failuresFile{header{Version}, stage, model.Convert(fault.Of(err), func(f fault.Failure) failureJSON {
		return failureJSON{f.Image, f.Bundles, f.Cause, f.Next}
	})})
	return err
}

// Summary says how the workspace's last run ended, and lists the stages that failed.
func (w Workspace) Summary() (text string, failed []Failed, err error) {
	for _, path := range w.failurePaths() {
		var file failuresFile
		if _, err := readJSON(path, Discover, &file); err != nil {
			return "", nil, err
		}
		failures := fault.List(model.Convert(file.Failures, func(f failureJSON) fault.Failure {
			return fault.Failure{Image: f.Image, Bundles: f.Bundles, Cause: f.Cause, Next: f.Next}
		}))
		failed = append(failed, Failed{file.Stage, failures})
		text += fmt.Sprintf("The %s stage failed:\n%s\n", file.Stage, failures)
	}
	if len(failed) > 0 {
		return text, failed, nil
	}
	text, err = w.published()
	switch {
	case text != "" || err != nil:
		return text, nil, err
	case w.HasPlan():
		return "The run ended before publish, and recorded no failure: it was stopped, or a stage could not start.\n", nil, nil
	}
	return "No stage has run on this workspace.\n", nil, nil
}

// IsPublished says whether the last run got through publish, even with nothing to do.
func (w Workspace) IsPublished() bool {
	summary, _ := w.published()
	return summary != "" && len(w.failurePaths()) == 0
}

func (w Workspace) failurePaths() []string { return w.stageFiles("failures") }

func (w Workspace) stageFiles(prefix string) (paths []string) {
	for _, stage := range Stages() {
		paths = append(paths, w.files(stage, prefix)...)
	}
	return paths
}
