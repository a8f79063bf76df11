package splitdir_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/splitdir"
)

func onDisk(t *testing.T, dir string) (parts []splitdir.Part) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(dir, "sub"))
	expect.NoError(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		expect.NoError(t, err)
		parts = append(parts, splitdir.Part{Name: "sub/" + entry.Name(), Size: info.Size()})
	}
	return parts
}

func TestFileComesBackWholeFromAnyPartsAndLeavesNoOldOnes(t *testing.T) {
	random, path := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	for range 60 {
		dir, data := splitdir.Dir{Path: path, PartSize: random.Int64N(5)}, make([]byte, random.IntN(13))
		for n := range data {
			data[n] = byte(random.Uint())
		}
		expect.NoError(t, dir.WriteFile("sub/f", data))
		expect.Equal(t, onDisk(t, path), dir.PartsFor("sub/f", int64(len(data))))
		file, err := splitdir.Dir{Path: path}.Open("sub/f")
		expect.NoError(t, err)
		for _, offset := range []int{0, random.IntN(len(data) + 1)} {
			_, err := file.Seek(int64(offset), io.SeekStart)
			expect.NoError(t, err)
			if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, data[offset:]) {
				t.Fatalf("in parts of %d, from %d: got %x and %v, want %x", dir.PartSize, offset, got, err, data[offset:])
			}
		}
		expect.NoError(t, file.Close())
	}
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := splitdir.Dir{Path: t.TempDir(), PartSize: 100_000}
	expect.NoError(t, dir.WriteFile("sub/f", []byte("old")))
	err := dir.Write("sub/f", func(w io.Writer) error {
		_, err := w.Write(make([]byte, 500_000))
		return errors.Join(err, io.ErrUnexpectedEOF)
	})
	expect.ErrorIs(t, err, io.ErrUnexpectedEOF)
	expect.Equal(t, onDisk(t, dir.Path), []splitdir.Part{{Name: "sub/f", Size: 3}})
}

func TestNoLinkLeadsOutside(t *testing.T) {
	outside, dir := t.TempDir(), splitdir.Dir{Path: t.TempDir()}
	expect.NoError(t, os.WriteFile(filepath.Join(outside, "f"), []byte("secret"), 0o644))
	expect.NoError(t, os.Symlink(outside, dir.Join("sub")))
	expect.NoError(t, os.Symlink(filepath.Join(outside, "f"), dir.Join("g.001")))
	for _, name := range []string{"sub/f", "g", "../" + filepath.Base(outside) + "/f"} {
		if data, err := dir.ReadFile(name, 100); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %q and %v", name, data, err)
		}
	}
	if dir.WriteFile("sub/f", nil) == nil || dir.Remove("sub/f") == nil {
		t.Error("a file outside was changed")
	}
}

func TestReadFileHasALimit(t *testing.T) {
	dir := splitdir.Dir{Path: t.TempDir(), PartSize: 2}
	expect.NoError(t, dir.WriteFile("f", []byte("12345")))
	_, err := dir.ReadFile("f", 4)
	expect.ErrorIs(t, err, splitdir.ErrTooLarge)
	_, err = dir.ReadFile("absent", 4)
	expect.ErrorIs(t, err, fs.ErrNotExist)
}
