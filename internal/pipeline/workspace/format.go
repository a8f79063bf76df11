package workspace

import (
	"maps"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
)

// These types are the workspace's JSON, whose keys never change. Format 2 adds attachments, started, resetLock, rolledBack, newestLock, serial, fingerprint, fromOriginals, effects, failed and the config's file, and holds a lock of format 2.

// header starts every file.
type header struct {
	Version int `json:"version"`
}

type planFile struct {
	header
	Config        string           `json:"config"`
	Started       time.Time        `json:"started,omitzero"`
	Changed       bool             `json:"changed"`
	Refresh       bool             `json:"refresh,omitempty"`
	ResetLock     bool             `json:"resetLock,omitempty"`
	RolledBack    bool             `json:"rolledBack,omitempty"`
	NewestLock    string           `json:"newestLock,omitempty"`
	Published     string           `json:"published,omitempty"`
	PublishedLock string           `json:"publishedLock,omitempty"`
	Carried       []string         `json:"carried,omitempty"`
	Signers       []string         `json:"signers,omitempty"`
	Copies        []copyJSON       `json:"copies,omitempty"`
	Attachments   []attachmentJSON `json:"attachments,omitempty"`
	Files         []lock.File      `json:"files,omitempty"`
	Tags          []tagJSON        `json:"tags,omitempty"`
	FromOriginals []string         `json:"fromOriginals,omitempty"`
	Base          baseJSON         `json:"base"`
	Lock          *lock.Document   `json:"lock"`
	Previous      previousJSON     `json:"previous"`
}

type previousJSON struct {
	Serial      lock.Serial                  `json:"serial,omitzero"`
	Fingerprint string                       `json:"fingerprint,omitempty"`
	Bundles     map[string]map[string]string `json:"bundles,omitempty"`
	Changes     lock.Changes                 `json:"changes"`
	Catalog     lock.Catalog                 `json:"catalog,omitzero"`

	Effects map[string]map[string]model.Effects `json:"effects,omitempty"`
}

type configFile struct {
	header
	YAML string `json:"yaml"`
}

type copyJSON struct {
	lock.Image
	From       ref.Image `json:"from"`
	FromMirror bool      `json:"fromMirror,omitempty"`
}

type attachmentJSON struct {
	lock.Attachment
	From ref.Image `json:"from"`
}

type tagJSON struct {
	Path   string `json:"path"`
	Tag    string `json:"tag"`
	Digest string `json:"digest"`
	Move   bool   `json:"move,omitempty"`
}

type baseJSON struct {
	MediaType  types.MediaType `json:"mediaType"`
	ConfigsDir string          `json:"configsDir"`
	Platforms  []platformJSON  `json:"platforms"`
}

type platformJSON struct {
	Platform v1.Platform `json:"platform"`
	Config   v1.Config   `json:"config"`
	Layers   []layerJSON `json:"layers,omitempty"`
}

type layerJSON struct {
	oci.Descriptor
	DiffID string `json:"diffID"`
}

// resultFile says that a stage has finished one plan.
type resultFile struct {
	header
	Plan    string          `json:"plan"`
	Shard   shardJSON       `json:"shard,omitzero"`
	Lock    *lock.Document  `json:"lock,omitempty"`
	Summary string          `json:"summary,omitempty"`
	Failed  []notCopiedJSON `json:"failed,omitempty"`
}

type notCopiedJSON struct {
	Image            ref.Image      `json:"image"`
	File             string         `json:"file,omitempty"`
	Cause            string         `json:"cause"`
	Next             string         `json:"next"`
	Pending          []lock.Pending `json:"pending,omitempty"`
	LostAttestations []string       `json:"lostAttestations,omitempty"`
}

type shardJSON struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

type failuresFile struct {
	header
	Stage    Stage         `json:"stage"`
	Failures []failureJSON `json:"failures"`
}

type failureJSON struct {
	Image   string   `json:"image,omitempty"`
	Bundles []string `json:"bundles,omitempty"`
	Cause   string   `json:"cause"`
	Next    string   `json:"next"`
}

func encodePlan(p *Plan) planFile {
	return planFile{
		header: header{Version}, Config: p.ConfigHash, Started: p.Started, Changed: p.Changed, Refresh: p.Refresh, ResetLock: p.ResetLock,
		Published: p.Previous.CatalogDigest, PublishedLock: p.Previous.LockDigest, RolledBack: p.RolledBack, NewestLock: p.Previous.NewestLock,
		Carried: slices.Sorted(maps.Keys(p.Reused)), Signers: p.Signers, FromOriginals: p.FromOriginals,
		Copies: model.Convert(p.Copies, func(c ImageCopy) copyJSON { return copyJSON{lock.Image(c.Image), c.From, c.FromMirror} }),
		Files:  model.Convert(p.Files, func(f model.File) lock.File { return lock.File(f) }),
		Attachments: model.Convert(p.Attachments, func(c AttachmentCopy) attachmentJSON {
			return attachmentJSON{lock.EncodeAttachment(c.Attachment), c.From}
		}),
		Tags: model.Convert(p.Tags, func(t Tag) tagJSON { return tagJSON(t) }),
		Base: baseJSON{p.Base.MediaType, p.Base.ConfigsDir, model.Convert(p.Base.Platforms, func(p catalogimage.Platform) platformJSON {
			return platformJSON{p.Platform, p.Config, model.Convert(p.Layers, func(l oci.Layer) layerJSON { return layerJSON(l) })}
		})},
		Lock:     lock.Encode(p.Publication),
		Previous: previousJSON{lock.Serial(p.Previous.Serial), p.Previous.Fingerprint, p.Previous.Bundles, lock.EncodeChanges(p.Previous.Changes), lock.Catalog(p.Previous.Catalog), p.Previous.Effects},
	}
}

func (f planFile) decode() (*Plan, error) {
	pub, err := f.Lock.Decode()
	if err != nil {
		return nil, err
	}
	p := &Plan{
		ConfigHash: f.Config, Started: f.Started, Changed: f.Changed, Refresh: f.Refresh, ResetLock: f.ResetLock, Publication: pub, Reused: map[string]bool{}, Signers: f.Signers,
		FromOriginals: f.FromOriginals, RolledBack: f.RolledBack,
		Previous:    Previous{f.Published, f.PublishedLock, model.Serial(f.Previous.Serial), f.NewestLock, f.Previous.Fingerprint, f.Previous.Bundles, f.Previous.Changes.Decode(), model.Catalog(f.Previous.Catalog), f.Previous.Effects},
		Copies:      model.Convert(f.Copies, func(c copyJSON) ImageCopy { return ImageCopy{model.Image(c.Image), c.From, c.FromMirror} }),
		Files:       model.Convert(f.Files, func(f lock.File) model.File { return model.File(f) }),
		Attachments: model.Convert(f.Attachments, func(c attachmentJSON) AttachmentCopy { return AttachmentCopy{c.Decode(), c.From} }),
		Tags:        model.Convert(f.Tags, func(t tagJSON) Tag { return Tag(t) }),
		Base:        catalogimage.Base{MediaType: f.Base.MediaType, ConfigsDir: f.Base.ConfigsDir, Platforms: model.Convert(f.Base.Platforms, platformJSON.decode)},
	}
	for _, key := range f.Carried {
		p.Reused[key] = true
	}
	return p, nil
}

func (p platformJSON) decode() catalogimage.Platform {
	return catalogimage.Platform{Platform: p.Platform, Config: p.Config, Layers: model.Convert(p.Layers, func(l layerJSON) oci.Layer { return oci.Layer(l) })}
}
