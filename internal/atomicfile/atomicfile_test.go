package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

// wantOnly checks that path holds content, and is alone in its directory.
func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil || string(data) != content {
		t.Errorf("the file holds %.40q (%v), want %q", data, err, content)
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil || len(entries) != 1 {
		t.Errorf("the directory holds %v (%v), want only the file", entries, err)
	}
}

func TestWriteCreatesTheDirectoryAndAWorldReadableFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "plan.json")
	expect.NoError(t, atomicfile.Write(path, text("new")))
	wantOnly(t, path, "new")
	info, err := os.Stat(path)
	expect.NoError(t, err)
	if info.Mode().Perm() != 0o644 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestReadersSeeTheOldFileUntilTheWriteEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan.json")
	expect.NoError(t, atomicfile.Write(path, text("old")))
	large := strings.Repeat("x", 64<<10) // more than is buffered
	expect.NoError(t, atomicfile.Write(path, func(w io.Writer) error {
		expect.NoError(t, text(large)(w))
		data, err := os.ReadFile(path)
		if string(data) != "old" {
			t.Errorf("a reader saw %.40q", data)
		}
		return err
	}))
	wantOnly(t, path, large)
}

func TestFailedWriteLeavesTheOldFileAndNoTemporaryOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan.json")
	expect.NoError(t, atomicfile.Write(path, text("old")))
	reset := errors.New("connection reset")
	err := atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.Copy(w, io.MultiReader(strings.NewReader(strings.Repeat("x", 64<<10)), iotest.ErrReader(reset)))
		return err
	})
	if _, blamesDisk := errors.AsType[fault.Adviser](err); !errors.Is(err, reset) || blamesDisk {
		t.Errorf("got %#v, want the reader's own error", err)
	}
	wantOnly(t, path, "old")
}

func TestWriteInNamesTheFileAfterWritingIt(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "digest")
	expect.NoError(t, atomicfile.WriteIn(dir, func(w io.Writer) (string, error) { return path, text("blob")(w) }))
	wantOnly(t, path, "blob")
}

func TestUnwritableDirectoryComesWithAFix(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	expect.NoError(t, atomicfile.Write(file, text("old")))
	err := atomicfile.Write(filepath.Join(file, "plan.json"), text("new"))
	if adviser, ok := errors.AsType[fault.Adviser](err); !ok || !strings.Contains(adviser.Advice(), "writable") {
		t.Errorf("got %v", err)
	}
	wantOnly(t, file, "old")
}
