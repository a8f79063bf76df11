package registry

import (
	"errors"
	"io"
	"sync"
)

// sharedSource gives each request of an upload a section of one source. net/http may go on
// reading a body after its request has failed, so a section stops working once it is revoked.
type sharedSource struct {
	mu       sync.Mutex
	source   io.ReadSeeker
	current  *section
	furthest int64
	err      error
}

type section struct {
	*sharedSource
	offset, end int64
}

func (s *sharedSource) section(offset, size int64) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, s.err = s.source.Seek(offset, io.SeekStart)
	if s.err != nil {
		return nil, s.err
	}
	s.current = &section{s, offset, offset + size}
	s.furthest = offset
	return s.current, nil
}

// revoke ends the current section, and returns the source's own error, if it had one.
func (s *sharedSource) revoke() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.err
	s.current, s.err = nil, nil
	return err
}

func (s *section) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != s {
		return 0, io.ErrClosedPipe
	}
	if s.offset == s.end {
		return 0, io.EOF
	}
	n, err := s.source.Read(p[:min(int64(len(p)), s.end-s.offset)])
	s.offset += int64(n)
	s.furthest = s.offset
	if errors.Is(err, io.EOF) && s.offset < s.end {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

func (s *section) Close() error { return nil }
