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
	"strconv"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
)

// Version is the format that this build writes.
const Version = 2

const (
	kind = "lock"
	// The manifest repeats these, so that a search for a lock need not download each. Only the signed content counts.
	numberAnnotation  = "recatalog.io/number"
	catalogAnnotation = "recatalog.io/catalog"

	// MaxSize bounds the compressed lock.
	MaxSize         = 128 << 20
	maxUncompressed = 1 << 30
)

// Pack makes the lock's artifact, and the blobs that it lists. The same publication gets the same digest.
func Pack(pub *model.Publication) (manifest *oci.Manifest, blobs [][]byte, err error) {
	var layer bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&layer, gzip.BestSpeed) // the level is valid
	document := Encode(pub)
	if err := errors.Join(json.NewEncoder(zip).Encode(document), zip.Close()); err != nil {
		return nil, nil, err
	}
	blobs = [][]byte{layer.Bytes(), []byte(oci.ArtifactConfig)}
	if document.Version == 1 {
		return oci.Artifact(v1ArtifactType, oci.Describe(v1LayerType, layer.Bytes())), blobs, nil
	}
	annotations := map[string]string{numberAnnotation: strconv.Itoa(pub.Number), catalogAnnotation: pub.Catalog.Digest}
	return oci.PortableArtifact(kind, annotations, oci.Describe(types.OCILayer, layer.Bytes())), blobs, nil
}

// Peek reads what a manifest claims of itself. The number is 0 if it is not a lock's; format 1 names no catalog.
func Peek(manifest *oci.Manifest) (number int, catalogDigest string) {
	if manifest.ArtifactType == v1ArtifactType {
		return 1, ""
	}
	if manifest.Annotations[oci.KindAnnotation] == kind {
		number, _ = strconv.Atoi(manifest.Annotations[numberAnnotation])
	}
	return max(number, 0), manifest.Annotations[catalogAnnotation]
}

// Fingerprint is the same for two publications that differ only in their Serial.
func Fingerprint(pub *model.Publication) (string, error) {
	document := encode(pub)
	document.Serial = Serial{}
	digester := oci.NewDigester()
	err := json.NewEncoder(digester).Encode(document)
	return digester.Descriptor().Digest, err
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
	if document.Version == Version && (document.Number < 1 || document.Time.IsZero()) { // it would pass for one of format 1
		return nil, oci.Invalid("", "it is not a lock file: it has no number or no time")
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
	pub := d.publication()
	if d.Version == 1 {
		migrateV1(pub)
	}
	return pub, nil
}
