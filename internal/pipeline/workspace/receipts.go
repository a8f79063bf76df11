package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// receipt says that a stage has finished one plan.
type receipt struct {
	header
	Plan    string             `json:"plan"`
	Shard   Shard              `json:"shard,omitzero"`
	Lock    *model.Publication `json:"lock,omitempty"`
	Summary string             `json:"summary,omitempty"`
}

const resultFile = "result.json"

// Shard is one share of the copying: Index of Count, from 1.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Whole is all of the copying.
func Whole() Shard { return Shard{1, 1} }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

func (s Shard) file(kind string) string {
	return fmt.Sprintf("%s-%d-of-%d.json", kind, s.Index, s.Count)
}

func (w Workspace) finish(p *Plan, path string, r receipt) error {
	r.Version, r.Plan = Version, p.id
	return writeJSON(path, r)
}

func (w Workspace) finished(p *Plan, stage Stage, path string) (receipt, error) {
	var r receipt
	if _, err := readJSON(path, stage, &r); err != nil {
		return r, err
	}
	if r.Plan != p.id {
		return r, &early{stage, path}
	}
	return r, nil
}

// FinishCopy records one shard's end.
func (w Workspace) FinishCopy(p *Plan, shard Shard) error {
	return w.finish(p, w.Path(Copy, shard.file("shard")), receipt{Shard: shard})
}

// Copied is nil once all the shards of some division have finished.
func (w Workspace) Copied(p *Plan) error {
	done := map[Shard]bool{}
	for _, path := range w.files(Copy, "shard-") {
		if r, err := w.finished(p, Copy, path); err == nil {
			done[r.Shard] = true
		}
	}
	lacking := Whole()
	for shard := range done {
		index := 1
		for done[Shard{index, shard.Count}] {
			index++
		}
		if index > shard.Count {
			return nil
		}
		if shard.Count > lacking.Count {
			lacking = Shard{index, shard.Count}
		}
	}
	err := &early{Copy, w.Path(Copy, lacking.file("shard"))}
	if lacking.Count > 1 {
		return fault.Advise(err, "run recatalog copy --shard "+lacking.String()+" first")
	}
	return err
}

// FinishRewrite records the lock with every digest in it.
func (w Workspace) FinishRewrite(p *Plan, l *model.Publication) error {
	return w.finish(p, w.Path(Rewrite, resultFile), receipt{Lock: l})
}

// Rewritten is the lock that rewrite finished.
func (w Workspace) Rewritten(p *Plan) (*model.Publication, error) {
	path := w.Path(Rewrite, resultFile)
	r, err := w.finished(p, Rewrite, path)
	if err == nil && r.Lock == nil {
		err = &early{Rewrite, path}
	}
	return r.Lock, err
}

// FinishSign records that everything is signed.
func (w Workspace) FinishSign(p *Plan) error { return w.finish(p, w.Path(Sign, resultFile), receipt{}) }

// Signed is nil once sign has finished.
func (w Workspace) Signed(p *Plan) error {
	_, err := w.finished(p, Sign, w.Path(Sign, resultFile))
	return err
}

// FinishPublish records the words that the run ends with.
func (w Workspace) FinishPublish(p *Plan, summary string) error {
	return w.finish(p, w.Path(Publish, resultFile), receipt{Summary: summary})
}

// Summary is what FinishPublish recorded, or "".
func (w Workspace) Summary() (string, error) {
	var r receipt
	_, err := readJSON(w.Path(Publish, resultFile), Publish, &r)
	if _, tooEarly := errors.AsType[*early](err); tooEarly {
		return "", nil
	}
	return r.Summary, err
}

// Planned says whether discover has finished.
func (w Workspace) Planned() bool {
	_, err := os.Stat(w.planPath())
	return err == nil
}

// Failures is what one stage, or one shard, failed at.
type Failures struct {
	header
	Stage    Stage      `json:"stage"`
	Failures fault.List `json:"failures"`
}

// Record stores a stage's failures, or clears them if err is nil.
func (w Workspace) Record(stage Stage, shard Shard, err error) error {
	path := w.Path(stage, "failures.json")
	if shard.Count > 1 {
		path = w.Path(stage, shard.file("failures"))
	}
	if err != nil {
		return writeJSON(path, Failures{header{Version}, stage, fault.Of(err)})
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Failures reads what the stages have recorded.
func (w Workspace) Failures() (all []Failures, err error) {
	for _, path := range w.failurePaths() {
		var f Failures
		if _, err := readJSON(path, Discover, &f); err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

func (w Workspace) failurePaths() (paths []string) {
	for _, stage := range Stages() {
		paths = append(paths, w.files(stage, "failures")...)
	}
	return paths
}

func (w Workspace) files(stage Stage, prefix string) (paths []string) {
	entries, _ := os.ReadDir(w.Path(stage))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(w.Path(stage), entry.Name()))
		}
	}
	return paths
}
