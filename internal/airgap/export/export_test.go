package export

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/progress"
)

// The whole commands test real keys. Here a signature is the data's digest.
func sign(data []byte) ([]byte, error) { return []byte(ref.Digest(data)), nil }

func verify(data, signature []byte) (string, error) {
	if string(signature) != ref.Digest(data) {
		return "", errors.New("unsigned")
	}
	return "key", nil
}

var download = oci.Describe("", []byte(strings.Repeat("x", 10_000)))

// start makes a Writer, and a selection of one bundle with a download.
func start(t *testing.T, dir string) (*CatalogWriter, Selection) {
	t.Helper()
	catalog := Planned{Since: receipt.Empty(), Source: "quay.io/acme/catalog"}
	all, err := Create(t.Context(), Options{Dir: dir, Catalogs: []Planned{catalog}, Sign: sign})
	expect.NoError(t, err)
	w, err := all.Start(catalog)
	expect.NoError(t, err)
	t.Cleanup(w.Close)
	blobs := blobdir.New(t.TempDir())
	expect.NoError(t, blobs.Put(strings.NewReader(strings.Repeat("x", 10_000))))
	bundle := &model.Bundle{Name: "app.v1", Downloads: []model.Download{{File: artifact.Describe("https://example.com/f", download)}}}
	pub := &model.Publication{Serial: model.Serial{Time: time.Now()}, Packages: []model.Package{{Name: "app", Bundles: []*model.Bundle{bundle}}}}
	return w, Selection{pub, catalogimage.DataOnly(), blobs}
}

func finished(t *testing.T) *Export {
	t.Helper()
	w, s := start(t, t.TempDir())
	_, err := w.Add(t.Context(), s, Entries{Package: func(string) string { return os.DevNull }, Others: os.DevNull}, config.Defaults())
	expect.NoError(t, err)
	_, err = w.Finish(t.Context())
	expect.NoError(t, err)
	e, err := Open(w.Dir, verify)
	expect.NoError(t, err)
	return e
}

func TestExportThatCannotFitIsRefusedByWhatIsStillToBeWritten(t *testing.T) {
	w, s := start(t, t.TempDir())
	w.space.Free, w.space.Block = 12_000, 4096
	room, err := w.CheckRoom(s)
	expect.Equal(t, room, Room{Size: 12_288, Missing: 12_288, Free: 12_000})
	if err == nil || !strings.Contains(err.Error(), "not enough space") {
		t.Errorf("got %v", err)
	}
	expect.NoError(t, w.layout.PutBytes(t.Context(), []byte(strings.Repeat("x", 10_000))))
	w.Close()
	w, s = start(t, w.Dir)
	w.space.Free = 0
	_, err = w.CheckRoom(s)
	expect.NoError(t, err)
}

func TestFullDiskIsOneError(t *testing.T) {
	w, _ := start(t, t.TempDir())
	full := fault.New("quay.io/a", nil, &fs.PathError{Op: "write", Path: "disk/blob", Err: syscall.ENOSPC})
	expect.Equal(t, fault.Of(w.Explain(fault.List{full, full})).Error(),
		"the disk is full: write disk/blob: no space left on device; make room, and run the same command again; it keeps what it has downloaded")
}

func TestSignedListIsStillUntrusted(t *testing.T) {
	for want, change := range map[string]func(*list){
		"outside the directory":        func(l *list) { l.Files[0].Name = "../../etc/passwd" },
		"impossible size":              func(l *list) { l.PartSize = 1 },
		"upgrade recatalog":            func(l *list) { l.Version++ },
		"is not the list of an export": func(l *list) { l.Kind = "cosign container image signature" },
		"does not list contents":       func(l *list) { l.Catalogs[0].ID = download.Digest },
	} {
		e := finished(t)
		l, err := e.readList(verify)
		expect.NoError(t, err)
		change(l)
		data, err := json.Marshal(l)
		expect.NoError(t, errors.Join(err, e.dir.WriteFile(listFile, data), e.dir.WriteFile(signatureFile, []byte(ref.Digest(data)))))
		if _, err := Open(e.Dir, verify); err == nil || !strings.Contains(fault.Of(err).Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDiskThatFailsAfterTheCheckIsNoPackagesFault(t *testing.T) {
	e := finished(t)
	expect.NoError(t, e.Check(t.Context(), &progress.Meter{}))
	expect.NoError(t, e.dir.WriteFile("blobs/sha256/"+ref.Hex(download.Digest), make([]byte, download.Size)))
	if _, err := store.BlobBytes(t.Context(), e.Source(), ref.Image{}, download, download.Size); !fault.IsLocal(err) || errors.Is(err, store.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}
