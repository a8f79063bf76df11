package workspace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/late"
)

const resultName = "result.json"

// Shard is one part of the copying: Index of Count, from 1.
type Shard struct{ Index, Count int }

// Unsharded is all of a stage's work.
func Unsharded() Shard { return Shard{1, 1} }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

func (s Shard) file(kind string) string {
	return fmt.Sprintf("%s-%d-of-%d.json", kind, s.Index, s.Count)
}

func writeResult(p *Plan, path string, r resultFile) error {
	r.Version, r.Plan = Version, p.id
	_, err := writeJSON(path, r)
	return err
}

func readResult(p *Plan, stage Stage, path string) (resultFile, error) {
	var r resultFile
	if _, err := readJSON(path, stage, &r); err != nil {
		return r, err
	}
	if r.Plan != p.id {
		return r, &unfinishedError{stage, path}
	}
	return r, nil
}

// FinishCopy records that one shard has finished, and what it left out.
func (w Workspace) FinishCopy(p *Plan, shard Shard, failed late.Failures) error {
	result := resultFile{Shard: shardJSON(shard)}
	for subject, f := range failed {
		result.Failed = append(result.Failed, notCopiedJSON{subject.Image, subject.File, f.Cause, f.Next, model.Convert(f.Pending, lock.EncodePending), f.LostAttestations})
	}
	slices.SortFunc(result.Failed, func(a, b notCopiedJSON) int { return strings.Compare(a.Image.String()+a.File, b.Image.String()+b.File) })
	return writeResult(p, w.Path(Copy, shard.file("shard")), result)
}

// Copied lists the images and files that the shards left out. It fails until, for some N, all N shards have finished.
func (w Workspace) Copied(p *Plan) (late.Failures, error) {
	done, failed := map[Shard]bool{}, late.Failures{}
	for _, path := range w.files(Copy, "shard-") {
		r, err := readResult(p, Copy, path)
		if err != nil { // that shard does not count
			continue
		}
		done[Shard(r.Shard)] = true
		for _, f := range r.Failed {
			failed[late.Subject{Image: f.Image, File: f.File}] = late.Failure{Cause: f.Cause, Next: f.Next,
				Pending: model.Convert(f.Pending, lock.Pending.Decode), LostAttestations: f.LostAttestations}
		}
	}
	missing := Unsharded()
	for shard := range done {
		index := 1
		for done[Shard{index, shard.Count}] {
			index++
		}
		if index > shard.Count {
			return failed, nil
		}
		if shard.Count > missing.Count {
			missing = Shard{index, shard.Count}
		}
	}
	err := &unfinishedError{Copy, w.Path(Copy, missing.file("shard"))}
	if missing.Count > 1 {
		return nil, fault.Advise(err, "run recatalog copy --shard "+missing.String()+" first")
	}
	return nil, err
}

// FinishRewrite records the publication, with every digest in it.
func (w Workspace) FinishRewrite(p *Plan, pub *model.Publication) error {
	return writeResult(p, w.Path(Rewrite, resultName), resultFile{Lock: lock.Encode(pub)})
}

// Rewritten is the publication that rewrite finished.
func (w Workspace) Rewritten(p *Plan) (*model.Publication, error) {
	path := w.Path(Rewrite, resultName)
	r, err := readResult(p, Rewrite, path)
	if err != nil {
		return nil, err
	}
	if r.Lock == nil {
		return nil, &unfinishedError{Rewrite, path}
	}
	return r.Lock.Decode()
}

// FinishSign records that everything is signed.
func (w Workspace) FinishSign(p *Plan) error {
	return writeResult(p, w.Path(Sign, resultName), resultFile{})
}

// Signed is nil once sign has finished.
func (w Workspace) Signed(p *Plan) error {
	_, err := readResult(p, Sign, w.Path(Sign, resultName))
	return err
}

// published is the summary that StageOutputs recorded, or "".
func (w Workspace) published() (string, error) {
	var r resultFile
	_, err := readJSON(w.Path(Publish, resultName), Publish, &r)
	if IsUnfinished(err) {
		return "", nil
	}
	return r.Summary, err
}
