package workspace

import (
	"cmp"
	"time"
)

// Usage is the time and the traffic of a run, or of one of its stages.
type Usage struct {
	Catalog    string    `json:"catalog"` // its name and tag in the mirror
	Started    time.Time `json:"started"`
	Downloaded int64     `json:"downloaded"`
	Uploaded   int64     `json:"uploaded"`
	Retries    int64     `json:"retries"`
}

type usageFile struct {
	header
	Usage
}

func (u Usage) plus(more Usage) Usage {
	if u.Started.IsZero() || !more.Started.IsZero() && more.Started.Before(u.Started) {
		u.Started = more.Started
	}
	return Usage{cmp.Or(u.Catalog, more.Catalog), u.Started, u.Downloaded + more.Downloaded, u.Uploaded + more.Uploaded, u.Retries + more.Retries}
}

func readUsage(path string) Usage {
	var file usageFile
	_, _ = readJSON(path, Discover, &file) // what cannot be read counts as nothing
	return file.Usage
}

// AddUsage adds to that of the stage's earlier attempts. Like RecordFailures, a later stage records nothing where there is no plan.
func (w Workspace) AddUsage(stage Stage, shard Shard, u Usage) error {
	if stage != Discover && !w.HasPlan() {
		return nil
	}
	path := w.Path(stage, shard.file("usage"))
	_, err := writeJSON(path, usageFile{header{Version}, readUsage(path).plus(u)})
	return err
}

// Usage sums up all stages since discover began.
func (w Workspace) Usage() (total Usage) {
	for _, path := range w.stageFiles("usage-") {
		total = total.plus(readUsage(path))
	}
	return total
}
