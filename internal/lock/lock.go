// Package lock is the stored form of a publication. The lock lives in the
// mirror, signed, and the next run starts from it.
package lock

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
)

// Version is the format that this build writes.
const Version = 1

const (
	artifactType = "application/vnd.recatalog.lock.v1"
	layerType    = "application/vnd.recatalog.lock.v1+json+gzip"

	// MaxSize bounds the compressed lock.
	MaxSize         = 128 << 20
	maxUncompressed = 1 << 30
)

// Pack makes the lock's artifact, and the blobs that it lists. The same publication gets the same digest.
func Pack(pub *model.Publication) (manifest *oci.Manifest, blobs [][]byte, err error) {
	var layer bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&layer, gzip.BestSpeed) // the level is valid
	if err := errors.Join(json.NewEncoder(zip).Encode(Encode(pub)), zip.Close()); err != nil {
		return nil, nil, err
	}
	return oci.Artifact(artifactType, oci.Describe(layerType, layer.Bytes())), [][]byte{layer.Bytes(), []byte(oci.ArtifactConfig)}, nil
}

// Unpack reads the layer of a lock's artifact. What is not a lock is oci.ErrInvalid.
func Unpack(layer []byte) (*model.Publication, error) {
	zip, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return nil, oci.Invalid("", "it is not a lock file: %w", err)
	}
	var document Document
	err = json.NewDecoder(io.LimitReader(zip, maxUncompressed)).Decode(&document)
	if err != nil && document.Version <= Version { // a later format need not fit these types
		return nil, oci.Invalid("", "it is not a lock file: %w", err)
	}
	return document.Decode()
}

// Decode checks the version, and converts the document.
func (d *Document) Decode() (*model.Publication, error) {
	switch {
	case d.Version > Version:
		return nil, fault.Advise(fmt.Errorf("it has format %d, and this recatalog reads up to %d", d.Version, Version), "upgrade recatalog")
	case d.Version < 1:
		return nil, oci.Invalid("", "it is not a lock file: it has no version")
	}
	return d.publication(), nil
}
