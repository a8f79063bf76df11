package receipt_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/recatalog/recatalog/internal/airgap/receipt"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/splitdir"
)

// formatOne is a receipt as users have stored it. It must always be read, and written again the same.
func formatOne(t *testing.T) (string, *receipt.Receipt) {
	t.Helper()
	data, err := os.ReadFile("testdata/receipt-1.json")
	expect.NoError(t, err)
	r, err := receipt.Read("testdata/receipt-1.json")
	expect.NoError(t, err)
	return string(data), r[0]
}

func asJSON(t *testing.T, r *receipt.Receipt) string {
	t.Helper()
	var out bytes.Buffer
	expect.NoError(t, receipt.List{r}.WriteJSON(&out))
	return out.String()
}

func TestReceiptSurvivesTheModel(t *testing.T) {
	text, r := formatOne(t)
	pub := r.Publication()
	pub.Source.Catalog = r.Source
	expect.Equal(t, asJSON(t, receipt.Empty().After(r.Follows()[0], pub, map[string]string{"app": r.Packages[0].Entries}, r.Blobs)), text)
}

func TestReceiptIsReadAsPeopleSaveIt(t *testing.T) {
	text, _ := formatOne(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	expect.NoError(t, err)
	for name, saved := range map[string]string{"PowerShell": utf16, "Notepad": "\ufeff" + text, "split": text} {
		dir := splitdir.Dir{Path: t.TempDir(), PartSize: map[string]int64{"split": 100}[name]}
		expect.NoError(t, dir.WriteFile(receipt.File, []byte(saved)))
		for _, path := range []string{dir.Path, dir.Join(receipt.File)} {
			r, err := receipt.Read(path)
			expect.NoError(t, err)
			expect.EqualFor(t, name, asJSON(t, r[0]), text)
		}
	}
}

func TestWhatIsNoReceiptIsAUsageError(t *testing.T) {
	text, _ := formatOne(t)
	for saved, want := range map[string]string{
		"": "is not a receipt", text[:200]: "is not a receipt", `{"failures": []}`: "its kind is not",
		strings.Replace(text, `"version": 1`, `"version": 2, "packages": 7`, 1): "upgrade recatalog",
	} {
		path := filepath.Join(t.TempDir(), "r.json")
		expect.NoError(t, os.WriteFile(path, []byte(saved), 0o644))
		if _, err := receipt.Read(path); !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v", saved, err)
		}
	}
}

func TestMergeKeepsWhatAllHoldAndWhatAnyHasPublished(t *testing.T) {
	_, a := formatOne(t)
	_, b := formatOne(t)
	b.Exports[0].Number, b.Blobs, b.Packages[0].Entries = 7, b.Blobs[1:], "sha256:other"
	b.Packages[0].Bundles[0].Settings = "other"
	b.Packages[0].History = []receipt.Release{{Name: "app.v0.9.0", Version: "0.9.0", Channels: []string{"old"}}}
	merged := receipt.Merge([]*receipt.Receipt{a, b})
	expect.Equal(t, merged.Blobs, b.Blobs)
	expect.Equal(t, merged.NextSerial(time.Time{}).Number, 8)
	pkg := merged.Package("app")
	expect.Equal(t, pkg.Entries, "")
	expect.Equal(t, pkg.Bundles, []receipt.Bundle{{Name: "app.v1.1.0", Version: "1.1.0"}})
	expect.Equal(t, model.Convert(pkg.History, func(r receipt.Release) string { return r.Version }), []string{"0.9.0", "1.1.0"})

	withNew := receipt.Merge([]*receipt.Receipt{a, receipt.Empty()})
	expect.Equal(t, len(withNew.Exports)+len(withNew.Blobs)+len(withNew.Package("app").Bundles[0].Entry), 0)
}
