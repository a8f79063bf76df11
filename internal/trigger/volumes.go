package trigger

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/recatalog/recatalog/internal/trigger/kube"
)

type claim struct {
	Metadata objectMeta `json:"metadata"`
}

// inUse keeps a claim for as long as any pod names it, even one that has finished and is kept for its log.
const inUse = "kubernetes.io/pvc-protection"

// freeVolumes deletes the claims that finished runs own. Tekton does that itself only from 1.11, and not under coschedule: disabled.
func (s series) freeVolumes(ctx context.Context, runs []run) (freed []string, err error) {
	finished := map[string]bool{}
	for _, r := range runs {
		if r.Status.finished() {
			finished[r.Metadata.UID] = true
		}
	}
	if len(finished) == 0 {
		return nil, nil
	}
	claims, err := list[claim](ctx, s, s.claimPath(""), "")
	if err != nil {
		return nil, withAdvice("listing PersistentVolumeClaims", err)
	}
	for _, c := range claims {
		if owners := c.Metadata.Owners; len(owners) != 1 || !finished[owners[0].UID] {
			continue
		}
		path := s.claimPath(c.Metadata.Name)
		_, err := s.api.Do(ctx, http.MethodDelete, path, nil)
		if err == nil && slices.Contains(c.Metadata.Finalizers, inUse) {
			others, _ := json.Marshal(slices.DeleteFunc(c.Metadata.Finalizers, func(name string) bool { return name == inUse })) // strings always encode
			_, err = s.api.Do(ctx, http.MethodPatch, path, slices.Concat([]byte(`{"metadata": {"finalizers": `), others, []byte("}}")))
		}
		if err != nil && !kube.IsStatus(err, http.StatusNotFound) {
			return freed, withAdvice("deleting PersistentVolumeClaim "+c.Metadata.Name, err)
		}
		freed = append(freed, c.Metadata.Name)
	}
	return freed, nil
}
