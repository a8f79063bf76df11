package registry

import (
	"errors"
	"io"
	"sync"
)

// lender lends parts of one source to requests. net/http may go on reading a
// body after its request has failed, so a loan must be recalled before the next.
type lender struct {
	mu       sync.Mutex
	source   io.ReadSeeker
	current  *loan
	size     int64 // of the last loan
	furthest int64
	err      error
}

type loan struct {
	*lender
	offset, end int64
}

func (l *lender) lend(offset, size int64) (io.ReadCloser, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, l.err = l.source.Seek(offset, io.SeekStart); l.err != nil {
		return nil, l.err
	}
	l.current, l.size = &loan{l, offset, offset + size}, size
	l.furthest = offset
	return l.current, nil
}

// recall ends the loan, and returns the source's own error, if it had one.
func (l *lender) recall() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.err
	l.current, l.err = nil, nil
	return err
}

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != l {
		return 0, io.ErrClosedPipe
	}
	if l.offset == l.end {
		return 0, io.EOF
	}
	n, err := l.source.Read(p[:min(int64(len(p)), l.end-l.offset)])
	l.offset += int64(n)
	l.furthest = l.offset
	if errors.Is(err, io.EOF) && l.offset < l.end {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && !errors.Is(err, io.EOF) {
		l.err = err
	}
	return n, err
}

func (l *loan) Close() error { return nil }
