// Package runs keeps a record of each command that writes to the mirror. The records show which catalogs share
// the mirror, what an unfinished run may have left, and what prune must spare. They are not signed, so nothing is signed or published for them.
package runs

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

const (
	version = 1
	maxSize = 64 << 20
)

// Run is one run of one catalog. It has ended once that catalog has a publication of its time or later.
// A prune's record has the same form, and lists what it deletes.
type Run struct {
	Catalog string            `json:"catalog"` // path:tag below the repository
	Started time.Time         `json:"started"`
	Tags    map[string]string `json:"tags,omitempty"`   // the image tags that it means to write, as "path:tag" to digest
	Images  []string          `json:"images,omitempty"` // those that it means to copy, as "path@digest"
	Builds  []string          `json:"builds,omitempty"` // the paths of the bundles that it means to build
	Lock    string            `json:"lock,omitempty"`   // of a reservation
}

type document struct {
	Version int `json:"version"`
	Run
}

// Kind is how a record's tag starts.
type Kind string

// The kinds of record.
const (
	KindRun         Kind = "run"
	KindReservation Kind = "reserve"
	KindPrune       Kind = "prune"
	kindDone        Kind = "done" // a second tag on a reservation or a prune that has ended
)

// A tag sorts by catalog and time, and never moves. A run's ends in the catalog's name if that fits, for registries that serve no unsigned record.
var tagPattern = regexp.MustCompile(`^(run|reserve|prune)-([0-9a-f]{16})-([0-9]{13})-([0-9a-f]{64}|[0-9a-f]{12})(?:-(.+))?$`)

func catalogID(catalog string) string { return ref.Hex(ref.Digest([]byte(catalog)))[:16] }

// Entry is a record as its tags describe it.
type Entry struct {
	Kind    Kind
	Tag     string
	Started time.Time
	Catalog string // "" if only the record itself names it
	Lock    string // of a reservation
	Done    bool

	catalogID string
	manifest  *oci.Manifest // if this process stored it
}

// IsOf says whether it belongs to the catalog with that name.
func (e Entry) IsOf(catalog string) bool { return e.catalogID == catalogID(catalog) }

func (e Entry) doneTag() string { return string(kindDone) + strings.TrimPrefix(e.Tag, string(e.Kind)) }

// List lists the records now, by kind, catalog and time.
func List(ctx context.Context, m *mirror.Mirror) (entries []Entry, err error) {
	tags, err := m.Tags(ctx, ref.RunsPath)
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		match := tagPattern.FindStringSubmatch(tag)
		if match == nil {
			continue
		}
		millis, _ := strconv.ParseInt(match[3], 10, 64) // it is 13 digits
		e := Entry{Kind: Kind(match[1]), Tag: tag, Started: time.UnixMilli(millis).UTC(), catalogID: match[2]}
		if name, _ := base64.RawURLEncoding.DecodeString(match[5]); e.IsOf(string(name)) {
			e.Catalog = string(name)
		}
		if e.Kind == KindReservation {
			e.Lock = "sha256:" + match[4]
		}
		e.Done = tags[e.doneTag()]
		entries = append(entries, e)
	}
	return entries, err
}

// Record stores a run's record. A mirror that refuses the repository costs a warning, since earlier releases did not need it.
func Record(ctx context.Context, m *mirror.Mirror, run Run) error {
	_, err := put(ctx, m, KindRun, run)
	if err == nil || isFatal(ctx, err) {
		return err
	}
	logging.From(ctx).Warn(fmt.Sprintf("the run could not record itself in %s: %v; allow pushes there, so that other catalogs in the mirror know of this one", m.Repo(ref.RunsPath), err))
	return nil
}

func isFatal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, store.ErrUnavailable)
}

func put(ctx context.Context, m *mirror.Mirror, kind Kind, run Run) (Entry, error) {
	data, err := json.Marshal(document{version, run})
	if err != nil {
		return Entry{}, err
	}
	e := Entry{Kind: kind, Started: run.Started, Catalog: run.Catalog, Lock: run.Lock, catalogID: catalogID(run.Catalog),
		manifest: oci.PortableArtifact(string(kind), nil, oci.Describe(types.OCIUncompressedLayer, data))}
	unique := mirror.ShortDigest(e.manifest.Digest)
	if kind == KindReservation {
		unique = ref.Hex(run.Lock)
	}
	e.Tag = fmt.Sprintf("%s-%s-%013d-%s", kind, e.catalogID, max(run.Started.UnixMilli(), 0), unique)
	if named := e.Tag + "-" + base64.RawURLEncoding.EncodeToString([]byte(run.Catalog)); kind == KindRun && len(named) <= ref.MaxTag {
		e.Tag = named
	}
	if isStored(ctx, m, e.Tag) { // by an earlier stage or attempt
		e.Done = kind != KindRun && isStored(ctx, m, e.doneTag())
		return e, nil
	}
	if err := m.PutBytes(ctx, ref.RunsPath, data, []byte(oci.ArtifactConfig)); err != nil {
		return Entry{}, err
	}
	if err := m.Tag(ctx, ref.RunsPath, e.Tag, e.manifest, false); err != nil {
		return Entry{}, err
	}
	return e, nil
}

func isStored(ctx context.Context, m *mirror.Mirror, tag string) bool {
	digest, err := m.Resolve(ctx, ref.RunsPath, tag)
	return digest != "" || errors.Is(err, store.ErrPolicy)
}

// End marks a record that this process stored as done. If that fails, prune only spares more, or a run waits.
func (e Entry) End(ctx context.Context, m *mirror.Mirror) {
	if e.manifest == nil || e.Done {
		return
	}
	if err := m.Tag(ctx, ref.RunsPath, e.doneTag(), e.manifest, false); err != nil {
		logging.From(ctx).Debug("a record could not be marked as done", "tag", e.Tag, "error", err)
	}
}

// ErrUnwritten is for a tag that the registry lists while it is still storing the record, or has just deleted it.
var ErrUnwritten = errors.New("the registry lists this tag, but does not serve it")

// Read reads the record.
func (e Entry) Read(ctx context.Context, m *mirror.Mirror) (Run, error) {
	run, err := e.read(ctx, m)
	if err != nil {
		return Run{}, fmt.Errorf("%s: %w", m.Repo(ref.RunsPath).Tagged(e.Tag), err)
	}
	return run, nil
}

func (e Entry) read(ctx context.Context, m *mirror.Mirror) (Run, error) {
	manifest, err := m.Manifest(ctx, ref.RunsPath, e.Tag)
	if errors.Is(err, store.ErrNotFound) {
		return Run{}, ErrUnwritten
	} else if err != nil {
		return Run{}, err
	}
	if len(manifest.Layers) != 1 {
		return Run{}, oci.Invalid("", "it is not a run's record")
	}
	data, err := m.BlobBytes(ctx, ref.RunsPath, manifest.Layers[0], maxSize)
	if err != nil {
		return Run{}, err
	}
	var stored document
	if err := json.Unmarshal(data, &stored); err != nil || stored.Version != version {
		return Run{}, oci.Invalid("", "it is not a run's record of format %d", version)
	}
	if !e.IsOf(stored.Catalog) {
		return Run{}, oci.Invalid("", "it names the catalog %.200q, and its tag another", stored.Catalog)
	}
	return stored.Run, nil
}
