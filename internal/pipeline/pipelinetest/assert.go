package pipelinetest

import (
	"testing"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// OneFailure returns the only failure of err, which must be a fault.List or a plain error.
func OneFailure(t *testing.T, err error) fault.Failure {
	t.Helper()
	if err == nil {
		t.Fatal("got no error, want one failure")
	}
	failures := fault.Of(err)
	if len(failures) != 1 {
		t.Fatalf("got %d failures, want one:\n%v", len(failures), err)
	}
	return failures[0]
}

// Kinds lists the kind of each finding.
func Kinds(findings []model.Finding) (kinds []model.FindingKind) {
	for _, finding := range findings {
		kinds = append(kinds, finding.Kind)
	}
	return kinds
}
