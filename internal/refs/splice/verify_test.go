package splice

import (
	"errors"
	"testing"
)

func TestVerificationOfJSONSeesEveryDifference(t *testing.T) {
	file, err := Parse(t.Context(), []byte(`{"a": ["x", 1], "b": {}}`))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]error{
		` {"\u0061":["x",1],"b":{ }}`:       nil,
		`{"a": ["y", 1], "b": {}}`:          errUnintended,
		`{"a": ["x", "1"], "b": {}}`:        errUnintended,
		`{"a": ["x"], "b": {}}`:             errUnintended,
		`{"a": ["x", 1, 2], "b": {}}`:       errUnintended,
		`{"a": ["x", 1], "b": []}`:          errUnintended,
		`{"a": ["x", 1], "b": {}, "c": {}}`: errUnintended,
		`{"a": ["x", 1], "b": {}} {}`:       errUnintended,
		`{"a": ["x", 1], "b": {}`:           errUnintended,
	} {
		if got := (&planner{File: file}).verify(t.Context(), []byte(text)); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
