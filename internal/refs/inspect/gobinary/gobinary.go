// Package gobinary reads the string literals of a Go program, without running it.
//
// A Go string has no terminator, so a text search would join it to its neighbours. Here a literal
// starts at an address that the program uses, and ends at the length that is stored with it, or else at the next such address.
package gobinary

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Limits on a program. The largest real ones have about a tenth of each.
const (
	maxSegments    = 16
	maxRelocations = 4 << 20
	maxReferences  = 8 << 20
	maxHeaders     = 4 << 20
	maxFunctions   = 2 << 20
)

// Why a file is not read.
var (
	ErrNotGo    = errors.New("it is not a Go program for linux/amd64 or linux/arm64")
	ErrTooLarge = fmt.Errorf("it is over the limit of %d million addresses in its code, or %d million in its data", maxReferences>>20, maxHeaders>>20)
)

// Binary is an open program. It is not safe for concurrent use.
type Binary struct {
	memory    *memory
	functions *functions
	addresses []reference // that code takes, sorted
	loads     []reference // of variables, sorted
	headers   []header    // sorted
}

// Read indexes an ELF file. It uses program headers only, since sections may be stripped.
func Read(ctx context.Context, file io.ReaderAt, size int64) (*Binary, error) {
	m, err := readELF(file, size)
	if err != nil {
		return nil, err
	}
	b := &Binary{memory: m}
	tables, err := b.scanData(ctx)
	if err != nil {
		return nil, err
	}
	b.functions, err = readFunctions(ctx, m, tables)
	if err != nil {
		return nil, err
	}
	b.functions.own = ownPrefixes(file)
	b.sortHeaders()
	return b, b.scanCode(ctx)
}
