package catalog

import (
	"fmt"
	"os"
	"sync/atomic"
)

// spool is a file of blobs, which several readers of the catalog fill at once.
type spool struct {
	file  *os.File
	size  atomic.Int64
	count atomic.Int64
}

// span is the location of one blob.
type span struct {
	file   string
	offset int64
	size   int
}

func newSpool(dir string) (*spool, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("spool the catalog: %w", err)
	}
	file, err := os.CreateTemp(dir, "blobs-")
	if err != nil {
		return nil, fmt.Errorf("spool the catalog: %w", err)
	}
	return &spool{file: file}, nil
}

func (s *spool) add(blob []byte) (span, error) {
	count := s.count.Add(1)
	if count > maxBlobs {
		return span{}, fmt.Errorf("%w of %d blobs in a catalog", ErrLimit, maxBlobs)
	}
	size := int64(len(blob))
	at := span{file: s.file.Name(), offset: s.size.Add(size) - size, size: len(blob)}
	if _, err := s.file.WriteAt(blob, at.offset); err != nil {
		return span{}, fmt.Errorf("spool the catalog: %w", err)
	}
	return at, nil
}

func (s *spool) close() error { return s.file.Close() }

func (s span) read() (object, error) {
	file, err := os.Open(s.file)
	if err != nil {
		return nil, fmt.Errorf("read the catalog's spool: %w", err)
	}
	defer file.Close()
	blob := make([]byte, s.size)
	if _, err := file.ReadAt(blob, s.offset); err != nil {
		return nil, fmt.Errorf("read the catalog's spool: %w", err)
	}
	return decode(blob)
}
