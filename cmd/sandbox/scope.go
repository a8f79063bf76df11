package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// scope implements sandbox.T outside a test.
type scope struct{ cleanups []func() }

type fatal struct{ error }

// runInScope runs body, cleans up after it, and returns the failure that stopped it.
func runInScope(body func(*scope)) (err error) {
	s := &scope{}
	defer func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
		switch cause := recover().(type) {
		case nil:
		case fatal:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	body(s)
	return nil
}

func (s *scope) Helper()                           {}
func (s *scope) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }
func (s *scope) Fatalf(format string, args ...any) { s.check(fmt.Errorf(format, args...)) }

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "recatalog-sandbox-")
	s.check(err)
	s.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (s *scope) check(err error) {
	if err != nil {
		panic(fatal{err})
	}
}

// findBinary returns recatalog's absolute path, since it runs in another directory.
func findBinary(binary string) (string, error) {
	path, err := exec.LookPath(binary)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", fmt.Errorf("%w; build it with `go build -o bin/recatalog ./cmd/recatalog`, or specify it with --binary", err)
	}
	return filepath.Abs(path)
}
