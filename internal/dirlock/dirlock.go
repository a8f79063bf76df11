// Package dirlock keeps two processes from changing one directory at once. The kernel releases a dead process's lock.
package dirlock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
)

// File is the lock's name in the directory.
const File = ".lock"

// ErrInUse means that another process has the directory.
var ErrInUse = errors.New("in use by another recatalog process")

// Lock creates dir and takes it, or returns ErrInUse. Shared holders exclude only one that is not shared.
func Lock(ctx context.Context, dir string, shared bool) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, atomicfile.Unwritable(err)
	}
	// NFS gives an exclusive lock only on a file that is open for writing.
	lock := flock.New(filepath.Join(dir, File), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	try := lock.TryLock
	if shared {
		try = lock.TryRLock
	}
	locked, err := try()
	_, cannotOpen := errors.AsType[*fs.PathError](err)
	switch {
	case cannotOpen:
		return nil, atomicfile.Unwritable(err)
	case err != nil: // some network file systems have no locks
		logging.From(ctx).Warn(fmt.Sprintf("cannot lock %s (%v); make sure that no other recatalog process uses it", dir, err))
	case !locked:
		return nil, fault.Advise(fmt.Errorf("%s is %w", dir, ErrInUse), "wait for that one to end, or use another directory")
	}
	return func() { _ = lock.Close() }, nil
}
