// Package export is the directory that crosses an air gap: an OCI layout with a signed list of its files.
package export

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
)

// Version is the format that this build writes.
const Version = 1

// The files besides the layout's.
const (
	listFile       = "export.json"
	signatureFile  = "export.json.sig"
	contentsFile   = "contents.json.gz"
	imagesFile     = "images.txt"
	reportHTMLFile = "report.html"
	reportJSONFile = "report.json"
	unfinishedFile = "unfinished.txt"
)

// The limits on what is read into memory, in bytes.
const (
	maxList      = 128 << 20 // a file takes about 200
	maxSignature = 1 << 20
	maxContents  = 1 << 30 // uncompressed
)

// kind keeps anything else that the key has signed from passing for a list.
const kind = "recatalog export"

// list is export.json, which is what the key signs. Its keys never change.
type list struct {
	Kind      string          `json:"kind"`
	Version   int             `json:"version"`
	Recatalog string          `json:"recatalog"`
	PartSize  int64           `json:"partSize,omitempty"`
	Catalogs  []listedCatalog `json:"catalogs"`
	Files     []file          `json:"files"` // sorted; all but the list and its signature
}

type listedCatalog struct {
	Name string `json:"name,omitempty"`
	identity
	Since  []identity `json:"since,omitempty"`
	Source string     `json:"source"`
}

type identity struct {
	ID     string    `json:"id"` // the digest of contentsFile
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
}

func (i identity) decode() model.Export { return model.Export(i) }

// file is one file, or all its parts together.
type file struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
}

// contents is what was resolved. Its paths and names in the mirror are placeholders.
type contents struct {
	Publication *lock.Document    `json:"publication"`
	Entries     map[string]string `json:"entries"` // by package, the digest of its entries as JSON lines
}

func parseList(data []byte, path string) (*list, error) {
	var l list
	err := json.Unmarshal(data, &l)
	switch {
	case l.Kind == kind && l.Version > Version:
		return nil, fault.Advise(fmt.Errorf("%s has format %d, and this recatalog reads up to %d", path, l.Version, Version), "upgrade recatalog on this side")
	case err != nil || l.Kind != kind || l.Version < 1 || len(l.Catalogs) == 0:
		return nil, fault.Advise(fmt.Errorf("%s is damaged, or is not the list of an export", path), copyAgain)
	}
	return &l, nil
}

const copyAgain = "copy it again from where it was exported, or export again"
