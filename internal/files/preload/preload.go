// Package preload writes mirrored CRD tarballs as the Karmada operator's
// cache, for a cluster that would rather mount them than download them.
package preload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/dirlock"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Entry is one directory of the cache.
type Entry struct {
	Key string `json:"key"`
	URL string `json:"url"`
}

// Key is the directory in which Karmada keeps what it downloads from url.
func Key(url string) string { return ref.Hex(ref.Digest([]byte(strings.TrimSpace(url)))) }

// Write fills out/cache with each published tarball, under its old URL's key and its new one's.
// A tarball that Karmada could not unpack stops no other. It is an error only under
// onMissing: fail, and only while a bundle of the catalog names it.
func Write(ctx context.Context, m *mirror.Mirror, caches store.Source, pub *model.Publication, c *config.Config, out string, blobs *blobdir.Dir) ([]Entry, error) {
	unlock, err := waitForLock(ctx, out)
	if err != nil {
		return nil, err
	}
	defer unlock()
	inUse := map[string]model.File{} // an old URL may have had several contents
	files := slices.Clone(pub.Files)
	for _, bundle := range pub.Bundles() {
		for _, d := range bundle.Downloads {
			inUse[d.URL] = d.File
			if d.IsCached() {
				inUse[d.CacheURL] = d.File
			}
			if !slices.Contains(files, d.File) && d.IsCached() {
				files = append(files, d.File)
			}
		}
	}
	bundles := pub.BundlesByImage()
	var failures fault.Collector
	entries, done := []Entry{}, map[string]bool{}
	for _, file := range files {
		if !file.Tarball || file.IsCached() && inUse[file.CacheURL] != file {
			continue
		}
		err := fetch(ctx, m, caches, file, blobs)
		for _, url := range []string{file.URL, file.ServedAt(c.Files.BaseURL)} {
			if current, used := inUse[url]; err != nil || done[url] || used && current != file {
				continue
			}
			err = writeEntry(ctx, filepath.Join(out, "cache", Key(url)), file, blobs)
			if err == nil {
				entries = append(entries, Entry{Key(url), artifact.Redact(url)})
				done[url] = true
			}
		}
		switch name := artifact.Redact(file.URL); {
		case errors.Is(err, oci.ErrInvalid) && (inUse[file.URL] != file || c.OnMissing != config.Fail):
			logging.From(ctx).Warn(fmt.Sprintf("%s was left out: %v", name, err))
		case err != nil:
			failures.Add(fault.New(name, bundles[file.Image().Key()], err))
		}
	}
	return entries, failures.Err(ctx)
}

// fetch takes from a cache only the bytes that the signed lock names.
func fetch(ctx context.Context, m *mirror.Mirror, caches store.Source, file model.File, blobs *blobdir.Dir) error {
	if !file.IsCached() {
		return blobs.Fetch(ctx, m.Source(), m.Repo(file.Image().Path), artifact.Blob(file))
	}
	return store.RetryCorrupt(ctx, func() error {
		body, err := caches.File(ctx, file.CacheURL)
		if err != nil {
			return err
		}
		defer body.Close()
		blob, err := blobs.Write(func(to io.Writer) error { return artifact.Copy(to, body, true) })
		if got := ref.Hex(blob.Digest); err == nil && got != file.SHA256 {
			return fault.Advise(fmt.Errorf("the cache now serves a file with the checksum %s, not %s", got, file.SHA256), "run recatalog run --refresh to accept it")
		}
		return err
	})
}

// waitForLock waits, since the replicas of an operator start together, and may share the volume.
func waitForLock(ctx context.Context, dir string) (unlock func(), err error) {
	for tries := 0; ; tries++ {
		unlock, err := dirlock.Lock(ctx, dir, false)
		if !errors.Is(err, dirlock.ErrInUse) {
			return unlock, err
		}
		if tries == 0 {
			logging.From(ctx).Info(err.Error() + "; waiting")
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
