// Package runs keeps a record of each run that writes to the mirror. The records show which catalogs
// share the mirror, and what an unfinished run may have left. They are not signed, so nothing is trusted for them.
package runs

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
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
type Run struct {
	Catalog string            `json:"catalog"` // path:tag below the repository
	Started time.Time         `json:"started"`
	Tags    map[string]string `json:"tags,omitempty"` // the image tags that it means to write, as "path:tag" to digest
}

type document struct {
	Version int `json:"version"`
	Run
}

// A tag sorts by catalog and time, and never moves. It ends in the catalog's name if that fits, for registries that serve no unsigned record.
var tagPattern = regexp.MustCompile(`^run-([0-9a-f]{16})-([0-9]{13})-[0-9a-f]{12}(?:-(.+))?$`)

func catalogID(catalog string) string { return ref.Hex(ref.Digest([]byte(catalog)))[:16] }

// Record stores a run's record. A mirror that refuses the repository costs a warning, since earlier releases did not need it.
func Record(ctx context.Context, m *mirror.Mirror, run Run) error {
	data, err := json.Marshal(document{version, run})
	if err != nil {
		return err
	}
	manifest := oci.PortableArtifact("run", nil, oci.Describe(types.OCIUncompressedLayer, data))
	tag := fmt.Sprintf("run-%s-%013d-%s", catalogID(run.Catalog), max(run.Started.UnixMilli(), 0), mirror.ShortDigest(manifest.Digest))
	if named := tag + "-" + base64.RawURLEncoding.EncodeToString([]byte(run.Catalog)); len(named) <= ref.MaxTag {
		tag = named
	}
	digest, err := m.Resolve(ctx, ref.RunsPath, tag)
	if digest != "" || errors.Is(err, store.ErrPolicy) { // an earlier stage has stored it
		return nil
	}
	err = m.PutBytes(ctx, ref.RunsPath, data, []byte(oci.ArtifactConfig))
	if err == nil {
		err = m.Tag(ctx, ref.RunsPath, tag, manifest, false)
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, store.ErrUnavailable) {
		return err
	}
	logging.From(ctx).Warn(fmt.Sprintf("the run could not record itself in %s: %v; allow pushes there, so that other catalogs in the mirror know of this one", m.Repo(ref.RunsPath), err))
	return nil
}

// errUnwritten is for a tag that the registry lists while it is still storing the record. That run has written none of its tags.
var errUnwritten = errors.New("the registry lists this tag, but does not serve it yet")

func read(ctx context.Context, m *mirror.Mirror, tag string) (Run, error) {
	manifest, err := m.Manifest(ctx, ref.RunsPath, tag)
	if errors.Is(err, store.ErrNotFound) {
		return Run{}, errUnwritten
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
	if !strings.HasPrefix(tag, "run-"+catalogID(stored.Catalog)+"-") {
		return Run{}, oci.Invalid("", "it names the catalog %.200q, and its tag another", stored.Catalog)
	}
	return stored.Run, nil
}
