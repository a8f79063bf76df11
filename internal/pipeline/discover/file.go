package discover

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// wanted is a file to fetch. One that the config lists may be anything; any other must be an archive.
type wanted struct {
	url      string
	declared bool
}

// findLostFiles notes the files of earlier publications that the mirror no longer has.
func (r *run) findLostFiles(ctx context.Context) error {
	r.lostFiles = map[model.File]bool{}
	for _, file := range r.past.Files {
		path := file.Image().Path
		held, err := r.mirror.Holds(ctx, path, file.Artifact)
		if held && r.Refresh {
			held, err = r.mirror.HasBlob(ctx, path, artifact.Blob(file).Digest)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", r.mirror.Repo(path), err)
		}
		r.lostFiles[file] = !held
	}
	return nil
}

func (r *run) lacksFiles(b *model.Bundle) bool {
	return slices.ContainsFunc(b.Downloads, func(d model.Download) bool { return r.lostFiles[d.File] })
}

// recoverFile fetches a lost file again, if its URL still gives the same bytes.
func (r *run) recoverFile(ctx context.Context, lost model.File) bool {
	file, err := r.fetchFile(ctx, wanted{lost.URL, true})
	return err == nil && file.Artifact == lost.Artifact
}

func (r *run) askFile(ctx context.Context, need repoint.FileNeed, last *model.Bundle) answer {
	fits := func(file model.File) bool {
		return file.URL == need.URL && (need.SHA256 == "" || need.SHA256 == file.SHA256)
	}
	held := func(file model.File) bool { return fits(file) && !r.lostFiles[file] }
	var locked *model.File
	if n := slices.IndexFunc(last.Downloads, func(d model.Download) bool { return held(d.File) }); n >= 0 {
		if locked = &last.Downloads[n].File; !r.Refresh {
			return answer{file: *locked}
		}
	} else if n := slices.IndexFunc(r.past.Files, held); n >= 0 {
		if locked = &r.past.Files[n]; need.SHA256 != "" && !r.Refresh {
			return answer{file: *locked}
		}
	}
	file, err := r.fetchFile(ctx, wanted{need.URL, need.Kind == model.Declared})
	if err == nil && !fits(file) {
		err = oci.Invalid("check the file, and mend the sha256 in the config if it is right", "its checksum is %s, not %s", file.SHA256, need.SHA256)
	}
	if err != nil && locked != nil && (isMissing(err) || need.Kind != model.Declared) {
		return answer{file: *locked, gone: err}
	}
	return answer{file: file, err: err}
}

func (r *run) fetchFile(ctx context.Context, w wanted) (model.File, error) {
	return r.downloads.Do(ctx, w, func() (model.File, error) {
		address, err := url.Parse(strings.TrimSpace(w.url))
		if err != nil {
			return model.File{}, oci.Invalid(oci.ReportUpstream, "the URL is malformed")
		}
		if err := r.Transport.Allow(address.Host); err != nil {
			return model.File{}, err
		}
		body := r.Transport.Get(ctx, address.String())
		defer body.Close()
		blob, err := r.blobs.Write(func(to io.Writer) error { return artifact.Copy(to, body, w.declared) })
		if err != nil {
			return model.File{}, err
		}
		file := artifact.Describe(w.url, address, blob)
		content, err := r.blobs.Open(blob.Digest)
		if err != nil {
			return model.File{}, err
		}
		defer content.Close()
		err = artifact.Check(ctx, &file, content, w.declared)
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
