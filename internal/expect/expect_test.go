package expect_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
)

// recorder counts failures in place of reporting them.
type recorder struct {
	testing.TB
	failures int
}

func (r *recorder) Fatal(...any)          { r.failures++ }
func (r *recorder) Errorf(string, ...any) { r.failures++ }

func TestOnlyWrongValuesFail(t *testing.T) {
	right, wrong := &recorder{TB: t}, &recorder{TB: t}
	expect.NoError(right, nil)
	expect.NoError(wrong, io.EOF)
	expect.ErrorIs(right, fmt.Errorf("reading: %w", io.EOF), io.EOF)
	expect.ErrorIs(wrong, nil, io.EOF)
	expect.Equal(right, []int{1}, []int{1})
	expect.Equal(wrong, []int{1}, []int{2})
	expect.Contains(right, "abc", "a", "bc")
	expect.Contains(wrong, "abc", "a", "ac")
	if right.failures != 0 || wrong.failures != 4 {
		t.Errorf("%d right values and %d of 4 wrong ones failed", right.failures, wrong.failures)
	}
}
