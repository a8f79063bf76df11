package dirlock

import (
	"errors"
	"path/filepath"
	"testing"
)

func TestOnlySharedHoldersGoTogether(t *testing.T) {
	for shared, want := range map[[2]bool]error{{true, true}: nil, {true, false}: ErrInUse, {false, true}: ErrInUse, {false, false}: ErrInUse} {
		dir := filepath.Join(t.TempDir(), "new")
		unlock, err := Lock(t.Context(), dir, shared[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []error{want, nil} {
			unlockSecond, err := Lock(t.Context(), dir, shared[1])
			if !errors.Is(err, want) {
				t.Errorf("shared %v: got %v, want %v", shared, err, want)
			}
			if err == nil {
				unlockSecond()
			}
			unlock()
		}
	}
}
