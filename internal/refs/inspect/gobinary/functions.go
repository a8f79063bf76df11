package gobinary

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"debug/elf"
	"io"
	"slices"
	"strings"
)

// The first byte of the runtime's table of functions, by the release that brought its layout. Stripping leaves that table.
const (
	go12  = 0xfb
	go116 = 0xfa
	go118 = 0xf0
	go120 = 0xf1
)

func isTableStart(word uint64) bool {
	const rest, quantum = 0x0800_0000_ffff_ff00, 0x0005_0000_0000_0000
	return word&^(quantum|0xff) == rest && slices.Contains([]byte{go12, go116, go118, go120}, byte(word))
}

// functions is that table. debug/gosym would copy all of it, and bounds none of its sizes.
type functions struct {
	memory     *memory
	start, end uint32   // of the table
	entries    []uint32 // each function's first address, then the end of the last
	records    []uint32 // where each is described
	names      uint64
	fieldSize  uint64 // of an entry's address

	own   []string // how the names of the program's own functions start
	named map[int]string
}

// readFunctions takes the table that the runtime's module data points at, since a program may embed another.
func readFunctions(ctx context.Context, m *memory, tables []uint32) (found *functions, err error) {
	if len(tables) == 0 {
		return nil, ErrNotGo
	}
	tries := 0
	err = m.eachChunk(ctx, elf.PF_W, func(_ *segment, _ uint32, data []byte, size int) (err error) {
		const moduleSize = 23 * 8
		for at := 0; at < size && at+moduleSize <= len(data) && found == nil && tries < maxSegments && err == nil; at += 8 {
			if word := le.Uint64(data[at:]); word>>32 == 0 && slices.Contains(tables, uint32(word)) {
				found, err = readTable(m, data[at:at+moduleSize])
				tries++
			}
		}
		return err
	})
	if err == nil && found == nil {
		err = ErrNotGo
	}
	return found, err
}

// readTable returns nil if module is not the module data.
func readTable(m *memory, module []byte) (*functions, error) {
	word := func(data []byte, n int) uint64 { return le.Uint64(data[8*n:]) }
	start := word(module, 0)
	head, err := m.bytes(start, 72)
	if len(head) < 72 {
		return nil, err
	}
	f := &functions{memory: m, start: uint32(start), end: uint32(word(module, 13) + word(module, 14)), named: map[int]string{}}
	var list, records, text uint64
	switch head[0] {
	case go12:
		f.fieldSize, f.names, list, records, f.end = 8, start, start+16, start, uint32(start+word(module, 1))
	case go116:
		f.fieldSize, f.names, list, records = 8, start+word(head, 3), start+word(head, 7), start+word(head, 7)
	default:
		f.fieldSize, f.names, list, records, text = 4, start+word(head, 4), start+word(head, 8), start+word(head, 8), word(module, 22)
	}
	count := word(head, 1)
	isModule := head[0] == go12 && word(module, 3) == list || head[0] != go12 && word(module, 1) == f.names
	if !isModule || count == 0 || count > maxFunctions {
		return nil, nil
	}
	size := (count + 1) * 2 * f.fieldSize
	pairs, err := m.bytes(list, size)
	if uint64(len(pairs)) < size {
		return nil, err
	}
	for pair := range slices.Chunk(pairs, int(2*f.fieldSize)) {
		f.entries = append(f.entries, uint32(text)+le.Uint32(pair))
		f.records = append(f.records, uint32(records)+le.Uint32(pair[f.fieldSize:]))
	}
	return f, nil
}

func (f *functions) isCode(address uint32) bool {
	return address >= f.entries[0] && address < f.entries[len(f.entries)-1]
}

// covers says whether an address is in the code or in the table, neither of which holds a literal.
func (f *functions) covers(address uint32) bool {
	return f.isCode(address) || address >= f.start && address < f.end
}

// indexOf is -1 for an address in no function.
func (f *functions) indexOf(address uint32) int {
	if !f.isCode(address) {
		return -1
	}
	n, isEntry := slices.BinarySearch(f.entries, address)
	if !isEntry {
		n--
	}
	return n
}

// name is empty if it cannot be read. A failing disk shows in the literals too.
func (f *functions) name(index int) string {
	name, isKnown := f.named[index]
	if isKnown || index < 0 {
		return name
	}
	if offset, _ := f.memory.bytes(uint64(f.records[index])+f.fieldSize, 4); len(offset) == 4 {
		text, _ := f.memory.bytes(f.names+uint64(le.Uint32(offset)), 256)
		text, _, _ = bytes.Cut(text, []byte{0})
		name = string(text)
	}
	f.named[index] = name
	return name
}

func (f *functions) isLibrary(name string) bool {
	if strings.HasPrefix(name, "main.") {
		return false
	}
	if len(f.own) == 0 { // built without modules
		first, _, hasPath := strings.Cut(name, "/")
		return !hasPath || !strings.Contains(first, ".") || strings.Contains(name, "/vendor/")
	}
	return !slices.ContainsFunc(f.own, func(prefix string) bool {
		return strings.HasPrefix(name, prefix+"/") || strings.HasPrefix(name, prefix+".")
	})
}

// ownPrefixes names the organisations of the modules that were built from a directory, and not downloaded.
func ownPrefixes(file io.ReaderAt) (prefixes []string) {
	info, err := buildinfo.Read(file)
	if err != nil {
		return nil
	}
	paths := []string{info.Path, info.Main.Path}
	for _, dependency := range info.Deps {
		if dependency.Version == "(devel)" {
			paths = append(paths, dependency.Path)
		}
	}
	for _, path := range paths[:min(len(paths), 16)] {
		parts := strings.Split(path, "/")
		if len(parts) > 1 && slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org", "k8s.io", "sigs.k8s.io"}, parts[0]) {
			prefixes = append(prefixes, parts[0]+"/"+parts[1])
		} else if path != "" && path != "command-line-arguments" {
			prefixes = append(prefixes, parts[0])
		}
	}
	return prefixes
}
