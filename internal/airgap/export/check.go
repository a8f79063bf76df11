package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/splitdir"
)

// readers is low, since the disk may be one that seeks.
const readers = 2

// Check reads every listed file, once for all catalogs. Its error names all that are missing or damaged.
func (e *Export) Check(ctx context.Context, meter *progress.Meter) error {
	e.checked.Do(func() { e.checkErr = e.checkAll(ctx, meter) })
	return e.checkErr
}

func (e *Export) checkAll(ctx context.Context, meter *progress.Meter) error {
	var failures fault.Collector
	meter.AddTotal(len(e.files))
	parallel.Each(ctx, readers, e.files, func(one file) {
		defer meter.Done()
		defer meter.Working(one.Name)()
		failures.AddError(e.checkFile(ctx, one, metered{meter}))
	})
	return failures.Err(ctx)
}

type metered struct{ *progress.Meter }

func (m metered) Write(p []byte) (int, error) {
	m.AddBytes(len(p))
	return len(p), nil
}

// checkFile also copies the file to also, whose content counts only if there is no error.
func (e *Export) checkFile(ctx context.Context, one file, also io.Writer) error {
	parts := e.dir.PartsFor(one.Name, one.Size)
	digester := oci.NewDigester()
	var problems fault.List
	for _, part := range parts {
		if err := e.readPart(ctx, part, io.MultiWriter(digester, also)); err != nil {
			problems = append(problems, fault.New("", nil, fault.Advise(err, copyAgain)))
		}
	}
	switch {
	case len(problems) > 0:
		return problems
	case digester.Descriptor().Digest == one.Digest:
		return nil
	case len(parts) > 1:
		return fault.Advise(fmt.Errorf("one of the %d files %s.* is damaged: together they do not match their digest", len(parts), e.dir.Join(one.Name)), copyAgain)
	}
	return fault.Advise(fmt.Errorf("%s is damaged: it does not match its digest", e.dir.Join(one.Name)), copyAgain)
}

func (e *Export) readPart(ctx context.Context, part splitdir.Part, to io.Writer) error {
	found, err := e.dir.Parts(part.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && found[0].Name != part.Name:
		return fmt.Errorf("%s is missing", e.dir.Join(part.Name))
	case err != nil:
		return err
	case found[0].Size != part.Size:
		return fmt.Errorf("%s is damaged: it has %d bytes, not %d", e.dir.Join(part.Name), found[0].Size, part.Size)
	}
	content, err := e.dir.Open(part.Name)
	if err != nil {
		return err
	}
	defer content.Close()
	for err == nil { // in steps, so that a signal need not wait for a large file
		if err = context.Cause(ctx); err == nil {
			_, err = io.CopyN(to, content, 8<<20)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Size counts the listed files, each part by itself, and their bytes.
func (e *Export) Size() (files int, bytes int64) {
	for _, one := range e.files {
		files, bytes = files+len(e.dir.PartsFor(one.Name, one.Size)), bytes+one.Size
	}
	return files, bytes
}

// Unlisted names what else the directory holds. No import reads it, and no signature covers it.
func (e *Export) Unlisted() (names []string, err error) {
	listed := map[string]bool{}
	for _, one := range e.files {
		for _, part := range e.dir.PartsFor(one.Name, one.Size) {
			listed[part.Name] = true
		}
	}
	for _, name := range []string{listFile, signatureFile} {
		parts, err := e.dir.Parts(name)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			listed[part.Name] = true
		}
	}
	root, err := os.OpenRoot(e.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() && !listed[name] { // such as a lost+found that only root may read
			names = append(names, name)
		}
		return nil
	})
	return slices.Compact(names), err
}
