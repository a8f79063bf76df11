package store

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"testing"

	"pgregory.net/rapid"

	"github.com/recatalog/recatalog/internal/oci"
)

// TestMain sets defaults that -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

type memory struct{ *bytes.Reader }

func (memory) Close() error { return nil }

func TestCheckedHandsOutTheLastByteOnlyOfTheRightContent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "data")
		served := data
		if rapid.Bool().Draw(t, "corrupt") {
			served = rapid.SliceOfN(rapid.Byte(), 0, len(data)).Draw(t, "served")
		}
		content := Checked(memory{bytes.NewReader(served)}, oci.Describe("", data), "here", "")
		var got []byte
		for seeks := rapid.IntRange(0, 3).Draw(t, "seeks"); ; {
			p := make([]byte, rapid.IntRange(1, 16).Draw(t, "size"))
			n, err := content.Read(p)
			got = append(got, p[:n]...)
			switch {
			case errors.Is(err, io.EOF) && bytes.Equal(got, data):
				return
			case errors.Is(err, ErrCorrupt) && !bytes.Equal(served, data) && len(got) < len(data):
				return
			case err != nil:
				t.Fatalf("got %x, %v", got, err)
			case seeks > 0:
				seeks--
				got = got[:rapid.IntRange(0, len(got)).Draw(t, "offset")]
				if _, err := content.Seek(int64(len(got)), io.SeekStart); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

func TestClassifyKeepsTheMessageAndTheChain(t *testing.T) {
	err := Classify(io.ErrClosedPipe, ErrNotFound)
	if err.Error() != io.ErrClosedPipe.Error() || !errors.Is(err, io.ErrClosedPipe) || !errors.Is(err, ErrNotFound) || errors.Is(err, ErrCorrupt) {
		t.Errorf("got %#v", err)
	}
}
