package copy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// configWatcher looks at an image's config as it passes, and warns of a label that a copy cannot lose without changing its digest.
type configWatcher struct {
	io.ReadSeekCloser
	ctx    context.Context
	image  ref.Image
	seen   bytes.Buffer
	warned *sync.Map // by repository
}

func (w *configWatcher) Read(p []byte) (int, error) {
	n, err := w.ReadSeekCloser.Read(p)
	if w.seen.Len() < oci.MaxConfig {
		w.seen.Write(p[:n])
	}
	return n, err
}

func (w *configWatcher) Close() error {
	config, err := oci.ParseConfig(w.seen.Bytes())
	if err != nil || config.Config.Labels[oci.ExpiresLabel] == "" {
		return w.ReadSeekCloser.Close()
	}
	_, isRepeat := w.warned.LoadOrStore(w.image.Name(), true)
	if !isRepeat {
		logging.From(w.ctx).Warn(fmt.Sprintf("%s has the label %s=%.20q; if the mirror is Quay, it deletes its copy after that time, and the next run copies it again",
			w.image.Name(), oci.ExpiresLabel, config.Config.Labels[oci.ExpiresLabel]))
	}
	return w.ReadSeekCloser.Close()
}
