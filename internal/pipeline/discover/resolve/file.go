package resolve

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// File is a resolved download.
type File struct {
	model.File
	Fetched bool // it is not stored yet, or no longer, and its bytes are in Blobs
	Lost    bool // it is no longer stored, and its URL gives other bytes or none
}

// fileRequest is a file to fetch. One that the config lists may be anything; any other must be an archive.
type fileRequest struct {
	url      string
	declared bool
}

func (r *resolver) findLostFiles(ctx context.Context) error {
	r.lostFiles = map[model.File]bool{}
	for _, file := range r.previous.Files {
		has, err := r.Stored.HasFile(ctx, file)
		if err != nil {
			return err
		}
		r.lostFiles[file] = !has
	}
	return nil
}

func (r *resolver) hasLostFiles(b *model.Bundle) bool {
	return slices.ContainsFunc(b.Downloads, func(d model.Download) bool { return r.lostFiles[d.File] })
}

// listFiles adds the files of earlier publications, which running operators may still request, and fetches the lost ones again.
func (r *resolver) listFiles(ctx context.Context, resolved []model.File) (files []File) {
	all := slices.Concat(r.previous.Files, resolved)
	slices.SortFunc(all, func(a, b model.File) int {
		return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.SHA256, b.SHA256), cmp.Compare(a.Encoding, b.Encoding))
	})
	for _, file := range slices.Compact(all) {
		lost, published := r.lostFiles[file]
		_, cannotCopy := r.Failed[late.Subject{File: file.Artifact}]
		if lost && !cannotCopy && !r.Blobs.Has(artifact.Blob(file)) {
			cannotCopy = !r.fetchAgain(ctx, file)
		}
		files = append(files, File{File: file, Lost: cannotCopy, Fetched: !cannotCopy && (lost || !published)})
	}
	return files
}

func (r *resolver) fetchAgain(ctx context.Context, file model.File) bool {
	if r.Import != nil {
		return r.importFile(ctx, file) == nil
	}
	again, err := r.fetchFile(ctx, fileRequest{file.URL, true})
	return err == nil && again.SHA256 == file.SHA256
}

func (r *resolver) lookUpFile(ctx context.Context, need repoint.FileNeed, published *model.Bundle) lookup {
	matches := func(file model.File) bool {
		return file.URL == need.URL && (need.SHA256 == "" || need.SHA256 == file.SHA256)
	}
	cacheURL := r.Config.FileCache(need.URL)
	isStored := func(file model.File) bool {
		return matches(file) && !r.lostFiles[file] && (!file.IsCached() || file.CacheURL == cacheURL)
	}
	var stored *model.File
	pinned := false // by this bundle's lock entry, or by a checksum
	if n := slices.IndexFunc(published.Downloads, func(d model.Download) bool { return isStored(d.File) }); n >= 0 {
		stored, pinned = &published.Downloads[n].File, true
	} else if n := slices.IndexFunc(r.previous.Files, isStored); n >= 0 {
		stored, pinned = &r.previous.Files[n], need.SHA256 != ""
	}
	if pinned && !r.Refresh && stored.CacheURL == cacheURL {
		return lookup{file: *stored}
	}
	file, err := r.fetchFile(ctx, fileRequest{need.URL, need.Kind == model.Declared})
	if err == nil && !matches(file) {
		err = oci.Invalid("check the file, and if it is right, fix the sha256 in the config", "its checksum is %s, not %s", file.SHA256, need.SHA256)
	}
	if errors.Is(err, oci.ErrInvalid) && need.Kind == model.Declared {
		wanted := model.Pending{URL: need.URL, Whole: true}
		if need.SHA256 != "" {
			wanted.Blob.Digest = "sha256:" + need.SHA256
		}
		err = pending.Mark(err, wanted)
	}
	switch {
	case err == nil || stored == nil:
	case stored.IsCached() && !isMissing(err) && need.Kind != model.Declared:
		return lookup{file: *stored}
	case !stored.IsCached() && (isMissing(err) || need.Kind != model.Declared):
		return lookup{file: *stored, upstreamErr: err}
	}
	if cacheURL != "" {
		file.Artifact, file.CacheURL = "", cacheURL
	} else {
		file = r.asStored(file)
	}
	return lookup{file: file, err: err}
}

func (r *resolver) fetchFile(ctx context.Context, request fileRequest) (model.File, error) {
	file, err := r.downloads.Do(ctx, request, func() (file model.File, err error) {
		err = store.RetryCorrupt(ctx, func() (err error) {
			file, err = r.download(ctx, request)
			return err
		})
		return file, err
	})
	return file, r.abortIfLocal(err)
}

// asStored is a download as the mirror holds it. A published one keeps its artifact, which an earlier release may have built differently.
func (r *resolver) asStored(file model.File) model.File {
	if n := slices.IndexFunc(r.previous.Files, func(published model.File) bool {
		return published.URL == file.URL && published.SHA256 == file.SHA256 && published.Encoding == file.Encoding
	}); n >= 0 {
		return r.previous.Files[n]
	}
	file.NeedsLogin = false // serve asks for none
	return file
}

func (r *resolver) download(ctx context.Context, request fileRequest) (model.File, error) {
	body, err := r.Upstream.File(ctx, strings.TrimSpace(request.url))
	if err != nil {
		return model.File{}, err
	}
	defer body.Close()
	blob, err := r.Blobs.Write(func(to io.Writer) error { return artifact.Copy(to, body, request.declared) })
	if err != nil {
		return model.File{}, err
	}
	content, err := r.Blobs.Open(blob.Digest)
	if err != nil {
		return model.File{}, err
	}
	defer content.Close()
	file := artifact.Describe(request.url, blob)
	file.Encoding, file.NeedsLogin = body.Encoding, body.NeedsLogin
	err = artifact.Check(ctx, &file, content, request.declared)
	return file, err
}
