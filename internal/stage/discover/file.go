package discover

import (
	"context"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/download"
	"github.com/recatalog/recatalog/internal/lock"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/repoint"
)

// wanted is a file to fetch. One that the config lists may be anything; any other must be an archive.
type wanted struct {
	url      string
	declared bool
}

func (r *run) askFile(ctx context.Context, need repoint.FileNeed, last *lock.Bundle) answer {
	fits := func(file lock.File) bool {
		return file.URL == need.URL && (need.SHA256 == "" || need.SHA256 == file.SHA256)
	}
	var locked *lock.File
	if n := slices.IndexFunc(last.Downloads, func(d lock.Download) bool { return fits(d.File) }); n >= 0 {
		if locked = &last.Downloads[n].File; !r.Refresh {
			return answer{file: *locked}
		}
	}
	if n := slices.IndexFunc(r.past.Files, fits); n >= 0 && locked == nil {
		if locked = &r.past.Files[n]; need.SHA256 != "" && !r.Refresh {
			return answer{file: *locked}
		}
	}
	file, err := r.fetchFile(ctx, wanted{need.URL, need.Kind == lock.Declared})
	switch {
	case err != nil && locked != nil && (isMissing(err) || need.Kind != lock.Declared):
		return answer{file: *locked, gone: err}
	case err == nil && !fits(file):
		err = oci.Unusable("check the file, and mend the sha256 in the config if it is right", "its checksum is %s, not %s", file.SHA256, need.SHA256)
	}
	return answer{file: file, err: err}
}

func (r *run) fetchFile(ctx context.Context, w wanted) (lock.File, error) {
	return r.downloads.Do(ctx, w, func() (lock.File, error) {
		address, err := url.Parse(strings.TrimSpace(w.url))
		if err != nil {
			return lock.File{}, oci.Unusable(oci.TellPublisher, "the URL is malformed")
		}
		if err := r.Transport.Allow(address.Host); err != nil {
			return lock.File{}, err
		}
		body := r.Transport.Get(ctx, address.String())
		defer body.Close()
		blob, err := r.blobs.Write(func(to io.Writer) error { return download.Copy(to, body, w.declared) })
		if err != nil {
			return lock.File{}, err
		}
		file := download.Describe(w.url, address, blob)
		content, err := r.blobs.Open(blob.Digest)
		if err != nil {
			return lock.File{}, err
		}
		defer content.Close()
		err = download.Check(ctx, &file, content, w.declared)
		return file, err
	})
}

// redact drops the parts of a URL that may be secret.
func redact(address string) string {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return "a malformed URL"
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}
