package pipelinetest

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

// Check ends the test on an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal reports how got differs from want.
func Equal[T any](t *testing.T, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Contains reports each part that text lacks.
func Contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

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

// ErrorIs reports an error whose chain lacks want.
func ErrorIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want one that is %q", err, want)
	}
}

// Kinds lists the kind of each finding.
func Kinds(findings []model.Finding) (kinds []model.FindingKind) {
	for _, finding := range findings {
		kinds = append(kinds, finding.Kind)
	}
	return kinds
}
