// Package oci reads and builds manifests and layers, with no network.
package oci

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Limits on an image's description.
const (
	MaxManifest  = 4 << 20 // bytes
	MaxConfig    = 8 << 20 // bytes
	MaxManifests = 512     // below one index
	MaxNesting   = 4       // indexes within indexes
	MaxLayers    = 256     // of a bundle or a catalog
)

// Descriptor points at a blob or a manifest.
type Descriptor struct {
	MediaType    types.MediaType   `json:"mediaType"`
	Size         int64             `json:"size"`
	Digest       string            `json:"digest"`
	URLs         []string          `json:"urls,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`
	Platform     *v1.Platform      `json:"platform,omitempty"`
	ArtifactType string            `json:"artifactType,omitempty"`
}

// Describe points at data.
func Describe(mediaType types.MediaType, data []byte) Descriptor {
	return Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: ref.Digest(data)}
}

// IsForeign says whether runtimes fetch the layer from its own URLs, and not from the registry.
func (d Descriptor) IsForeign() bool { return len(d.URLs) > 0 && !d.MediaType.IsDistributable() }

// Content is the fields of an image manifest or of an index.
type Content struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     types.MediaType   `json:"mediaType,omitempty"`
	ArtifactType  string            `json:"artifactType,omitempty"`
	Config        *Descriptor       `json:"config,omitempty"`
	Layers        []Descriptor      `json:"layers,omitempty"`
	Manifests     []Descriptor      `json:"manifests,omitzero"`
	Subject       *Descriptor       `json:"subject,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

// Manifest is an image manifest or an index, with the bytes that its digest covers.
type Manifest struct {
	Content
	Raw    []byte
	Digest string
}

// ErrInvalid marks content that is malformed or over a limit, which no retry can fix.
var ErrInvalid = errors.New("invalid content")

type invalid struct{ error }

func (i invalid) Is(target error) bool { return target == ErrInvalid }
func (i invalid) Unwrap() error        { return i.error }

// Invalid makes an error that is ErrInvalid, with its next step.
func Invalid(next, format string, args ...any) error {
	return invalid{fault.Advise(fmt.Errorf(format, args...), next)}
}

// ReportUpstream is the next step for content that is broken at its source.
const ReportUpstream = "report it to its publisher, and leave it out until it is fixed"

// Parse reads a manifest. Its type comes from its own fields, so that no header is needed.
func Parse(raw []byte) (*Manifest, error) {
	m := &Manifest{Raw: raw, Digest: ref.Digest(raw)}
	if err := json.Unmarshal(raw, &m.Content); err != nil {
		return nil, Invalid(ReportUpstream, "the manifest is not valid JSON: %w", err)
	}
	switch {
	case m.SchemaVersion == 1:
		return nil, Invalid("have it pushed again in a current format, or name a newer image under images.substitute",
			"it is a Docker schema 1 image, which current registries and runtimes refuse, and converting it would change its digest")
	case m.MediaType == "" && m.Config != nil:
		m.MediaType = types.OCIManifestSchema1
	case m.MediaType == "" && m.Manifests != nil:
		m.MediaType = types.OCIImageIndex
	}
	if !m.IsIndex() && (!m.MediaType.IsImage() || m.Config == nil) {
		return nil, Invalid(ReportUpstream, "the manifest is neither an image nor an index (its type is %.80q)", m.MediaType)
	}
	if m.IsIndex() {
		m.Config, m.Layers = nil, nil
	} else {
		m.Manifests = nil
	}
	named := slices.Concat(m.Blobs(), m.Layers, m.Manifests) // Blobs leaves out foreign layers
	if m.Subject != nil {
		named = append(named, *m.Subject)
	}
	for _, d := range named {
		if !ref.IsDigest(d.Digest) || d.Size < 0 {
			return nil, Invalid(ReportUpstream, "the manifest names %.80q, which is not a sha256 digest with a size", d.Digest)
		}
	}
	return m, nil
}

// Build encodes a manifest of our own.
func Build(content Content) *Manifest {
	content.SchemaVersion = 2
	raw := mustJSON(content)
	return &Manifest{Content: content, Raw: raw, Digest: ref.Digest(raw)}
}

// Index builds an index, which may be empty.
func Index(mediaType types.MediaType, manifests []Descriptor) *Manifest {
	return Build(Content{MediaType: mediaType, Manifests: append([]Descriptor{}, manifests...)})
}

// mustJSON encodes the plain structs of this package, which cannot fail.
func mustJSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// IsIndex says whether m lists other manifests.
func (m *Manifest) IsIndex() bool { return m.MediaType.IsIndex() }

// Descriptor points at m.
func (m *Manifest) Descriptor() Descriptor {
	return Descriptor{MediaType: m.MediaType, Size: int64(len(m.Raw)), Digest: m.Digest}
}

// Referrer describes m as an entry in its subject's list of referrers.
func (m *Manifest) Referrer() Descriptor {
	referrer := m.Descriptor()
	referrer.ArtifactType, referrer.Annotations = m.ArtifactType, m.Annotations
	if referrer.ArtifactType == "" && m.Config != nil {
		referrer.ArtifactType = string(m.Config.MediaType)
	}
	return referrer
}

// Blobs lists the config and the layers that a registry must hold.
func (m *Manifest) Blobs() (blobs []Descriptor) {
	if m.Config != nil {
		blobs = append(blobs, *m.Config)
	}
	for _, layer := range m.Layers {
		if !layer.IsForeign() {
			blobs = append(blobs, layer)
		}
	}
	return blobs
}

// attests names the image that a build attestation in an index is about.
const attests = "vnd.docker.reference.digest"

// IsAttestation says whether an index's child is a statement about a build, which no node runs.
func (d Descriptor) IsAttestation() bool {
	return d.Annotations[attests] != "" || d.Platform != nil && d.Platform.OS == "unknown"
}

// Runnable lists an index's children, without attestations.
func (m *Manifest) Runnable() (children []Descriptor) {
	for _, child := range m.Manifests {
		if !child.IsAttestation() {
			children = append(children, child)
		}
	}
	return children
}

// Filter returns an index of only the given platforms and their attestations: m itself if that is all of it.
func (m *Manifest) Filter(platforms []string) (*Manifest, error) {
	if len(platforms) == 0 || !m.IsIndex() {
		return m, nil
	}
	keep := map[string]bool{}
	var offered []string
	for _, child := range m.Runnable() {
		if child.Platform == nil || matches(*child.Platform, platforms) {
			keep[child.Digest] = true
		} else {
			offered = append(offered, child.Platform.String())
		}
	}
	isKept := func(child Descriptor) bool { return keep[child.Digest] || keep[child.Annotations[attests]] }
	if len(m.Manifests) > 0 && !slices.ContainsFunc(m.Manifests, isKept) {
		return nil, Invalid("add one of them to images.platforms", "it is built only for %.200s", strings.Join(offered, ", "))
	}
	return m.edit(func(child Descriptor, raw json.RawMessage) (json.RawMessage, error) {
		if isKept(child) {
			return raw, nil
		}
		return nil, nil
	})
}

// Replace returns the index with other manifests in place of the children at some digests. A nil one drops the child.
func (m *Manifest) Replace(children map[string]*Manifest) (*Manifest, error) {
	if len(children) == 0 {
		return m, nil
	}
	return m.edit(func(child Descriptor, raw json.RawMessage) (json.RawMessage, error) {
		other, isReplaced := children[child.Digest]
		if !isReplaced {
			return raw, nil
		}
		if other == nil {
			return nil, nil
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(raw, &fields); err != nil {
			return nil, err
		}
		delete(fields, "data") // the old manifest, inline
		fields["digest"], fields["size"] = mustJSON(other.Digest), mustJSON(len(other.Raw))
		return mustJSON(fields), nil
	})
}

// edit rewrites an index's entries, and drops those for which change returns nil. It returns m itself if none changes.
func (m *Manifest) edit(change func(Descriptor, json.RawMessage) (json.RawMessage, error)) (*Manifest, error) {
	// Raw values keep the fields that we do not know.
	var fields map[string]json.RawMessage
	var children []json.RawMessage
	err := json.Unmarshal(m.Raw, &fields)
	if err == nil {
		err = json.Unmarshal(fields["manifests"], &children)
	}
	if err != nil || len(children) != len(m.Manifests) {
		return nil, Invalid(ReportUpstream, "the index's list of manifests is malformed")
	}
	kept, isSame := []json.RawMessage{}, true
	for n, child := range m.Manifests {
		entry, err := change(child, children[n])
		if err != nil {
			return nil, Invalid(ReportUpstream, "the index's entry for %s is malformed: %w", child.Digest, err)
		}
		isSame = isSame && bytes.Equal(entry, children[n])
		if entry != nil {
			kept = append(kept, entry)
		}
	}
	if isSame {
		return m, nil
	}
	fields["manifests"], fields["mediaType"] = mustJSON(kept), mustJSON(m.MediaType)
	return Parse(mustJSON(fields))
}

func matches(have v1.Platform, platforms []string) bool {
	if have.Architecture == "arm64" && have.Variant == "" {
		have.Variant = "v8"
	}
	for _, text := range platforms {
		if want, err := v1.ParsePlatform(text); err == nil && have.Satisfies(*want) {
			return true
		}
	}
	return false
}

// ExpiresLabel makes Quay delete every tag of an image after a time, and so the image.
const ExpiresLabel = "quay.expires-after"

// ParseConfig reads an image's config.
func ParseConfig(data []byte) (*v1.ConfigFile, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(data))
	if err != nil {
		return nil, Invalid(ReportUpstream, "the image's config is malformed: %w", err)
	}
	return config, nil
}
