package discover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// Status says whether a run would change anything.
type Status struct {
	Changed   bool     `json:"changed"`
	Reasons   []string `json:"reasons"`
	Source    string   `json:"source"`              // upstream's digest
	Published string   `json:"published,omitempty"` // the catalog's digest
	Held      int      `json:"held"`                // packages that the last run held back
	Outdated  int      `json:"outdated"`            // bundles built by older rules, which --refresh would rebuild

	lock string                   // the digest of the published lock, be it sound or not
	last *publication.Publication // nil if there is none, or under ResetLock
}

// Check compares upstream and the config with the lock. It costs upstream one look-up, and writes nothing.
func (s *Stage) Check(ctx context.Context) (*Status, error) {
	status := &Status{Reasons: []string{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		status.Source, err = s.sourceDigest(ctx)
		return err
	})
	group.Go(func() (err error) {
		if status.Published, err = s.Store.Published(ctx); err != nil || status.Published == "" {
			return err
		}
		if s.ResetLock {
			status.lock, err = s.Store.LockOf(ctx, status.Published)
		} else if status.last, err = s.Store.Read(ctx, status.Published); err == nil {
			status.lock = status.last.Digest
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	because := func(holds bool, reason string) {
		if holds {
			status.Changed, status.Reasons = true, append(status.Reasons, reason)
		}
	}
	because(status.Published == "", "nothing is published yet")
	because(s.Refresh, "--refresh asks for it")
	because(s.ResetLock, "--reset-lock asks for it")
	if status.last == nil {
		return status, nil
	}
	last := status.last.Lock
	because(last.Source.Digest != status.Source, "the upstream catalog has changed")
	because(last.Config != s.Config.Hash(), "the config has changed")
	because(s.hasNewKey(status.last), "there is a new signing key")
	status.Held = last.Count().Held
	for _, bundle := range last.Bundles() {
		if bundle.Rules < repoint.Rules {
			status.Outdated++
		}
	}
	return status, nil
}

// hasNewKey sees a rotation. Without the private key, its only sign is a public key that the last run did not know.
func (s *Stage) hasNewKey(last *publication.Publication) bool {
	if s.Store.Notary == nil {
		return false
	}
	keys := s.Store.Notary.Keys
	if keys.Own() != "" {
		return !slices.Contains(last.Signers, keys.Own())
	}
	return slices.ContainsFunc(keys.Trusted(), func(key string) bool {
		return !slices.Contains(last.Lock.Trusted, key) && !slices.Contains(last.Signers, key)
	})
}

func (s *Stage) sourceDigest(ctx context.Context) (string, error) {
	folder, image, err := s.Config.Upstream()
	switch {
	case err != nil:
		return "", err
	case folder != "":
		return folderDigest(ctx, os.DirFS(folder))
	case image.Digest != "":
		return image.Digest, nil
	}
	digest, err := s.Upstream.Digest(ctx, image)
	return digest, sourceFailure(s.Config.Source.Catalog, err)
}

func sourceFailure(source string, err error) error {
	if err == nil {
		return nil
	}
	return fault.List{fault.New(source, nil, fmt.Errorf("reading the catalog: %w", err))}
}

// folderDigest covers the names and the bytes of a folder's files.
func folderDigest(ctx context.Context, folder fs.FS) (string, error) {
	sum := sha256.New()
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		// The catalog's reader names a dangling link, if it matters.
		if info, _ := fs.Stat(folder, name); info == nil || !info.Mode().IsRegular() {
			return nil
		}
		file, err := folder.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		content := sha256.New()
		_, err = io.Copy(content, file)
		fmt.Fprintf(sum, "%q %s\n", name, hex.EncodeToString(content.Sum(nil)))
		return err
	})
	return ref.Digest(sum.Sum(nil)), err
}
