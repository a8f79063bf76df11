package gobinary

import (
	"cmp"
	"context"
	"debug/elf"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
)

var le = binary.LittleEndian

// memory is a program as it would be loaded. Every address fits in 32 bits.
type memory struct {
	file        io.ReaderAt
	machine     elf.Machine
	isPIE       bool
	segments    []segment
	relocations []relocation // sorted
	relro       elf.Prog64   // the part of a writable segment that only the loader writes to
}

type segment struct {
	start, end uint32
	offset     int64
	flags      elf.ProgFlag
}

// relocation is a pointer that the loader fills in.
type relocation struct{ at, target uint32 }

// readELF does not use elf.NewFile, which reads the sections too and is not made for hostile files.
func readELF(file io.ReaderAt, size int64) (*memory, error) {
	var h elf.Header64
	if err := binary.Read(io.NewSectionReader(file, 0, size), le, &h); err != nil {
		return nil, orNotGo(err)
	}
	m := &memory{file: file, machine: elf.Machine(h.Machine), isPIE: elf.Type(h.Type) == elf.ET_DYN}
	if string(h.Ident[:6]) != elf.ELFMAG+"\x02\x01" || m.machine != elf.EM_X86_64 && m.machine != elf.EM_AARCH64 || h.Phoff > uint64(size) {
		return nil, ErrNotGo
	}
	programs := make([]elf.Prog64, h.Phnum)
	if err := binary.Read(io.NewSectionReader(file, int64(h.Phoff), size), le, programs); err != nil {
		return nil, orNotGo(err)
	}
	var dynamic elf.Prog64
	for _, p := range programs {
		if elf.ProgType(p.Type) == elf.PT_DYNAMIC {
			dynamic = p
		} else if elf.ProgType(p.Type) == elf.PT_GNU_RELRO {
			m.relro = p
		}
		if elf.ProgType(p.Type) != elf.PT_LOAD || p.Filesz == 0 {
			continue
		}
		isInFile := p.Off <= uint64(size) && p.Filesz <= uint64(size)-p.Off
		isInOrder := len(m.segments) == 0 || p.Vaddr >= uint64(m.segments[len(m.segments)-1].end)
		if !isInFile || !isInOrder || p.Vaddr > math.MaxInt32 || p.Filesz > math.MaxInt32 || len(m.segments) == maxSegments {
			return nil, ErrNotGo
		}
		m.segments = append(m.segments, segment{uint32(p.Vaddr), uint32(p.Vaddr + p.Filesz), int64(p.Off), elf.ProgFlag(p.Flags)})
	}
	if len(m.segments) == 0 {
		return nil, ErrNotGo
	}
	return m, m.readRelocations(dynamic)
}

func orNotGo(err error) error {
	if fault.IsLocal(err) {
		return err
	}
	return ErrNotGo
}

// readRelocations is for position-independent programs, in whose file a C linker leaves every pointer zero.
func (m *memory) readRelocations(dynamic elf.Prog64) error {
	const entrySize = 24
	entries, err := m.bytes(dynamic.Vaddr, min(dynamic.Filesz, 4096))
	if err != nil {
		return err
	}
	values := map[elf.DynTag]uint64{}
	for ; len(entries) >= 16; entries = entries[16:] {
		values[elf.DynTag(le.Uint64(entries))] = le.Uint64(entries[8:])
	}
	count := values[elf.DT_RELASZ] / entrySize
	if count > maxRelocations {
		return ErrTooLarge
	}
	var found []relocation
	for done := uint64(0); done < count; done += 1 << 15 {
		table, err := m.bytes(values[elf.DT_RELA]+done*entrySize, min(count-done, 1<<15)*entrySize)
		if err != nil {
			return err
		}
		for ; len(table) >= entrySize; table = table[entrySize:] {
			if kind := le.Uint32(table[8:]); kind == uint32(elf.R_X86_64_RELATIVE) || kind == uint32(elf.R_AARCH64_RELATIVE) {
				found = append(found, relocation{le.Uint32(table), le.Uint32(table[16:])})
			}
		}
	}
	slices.SortFunc(found, func(a, b relocation) int { return cmp.Compare(a.at, b.at) })
	m.relocations = slices.CompactFunc(found, func(a, b relocation) bool { return a.at == b.at })
	return nil
}

// segmentOf returns nil for an address that the file has no bytes for.
func (m *memory) segmentOf(address uint64) *segment {
	for n := range m.segments {
		if s := &m.segments[n]; address >= uint64(s.start) && address < uint64(s.end) {
			return s
		}
	}
	return nil
}

func (m *memory) isWritable(address uint64) bool {
	s := m.segmentOf(address)
	return s != nil && s.flags&elf.PF_W != 0 && address-m.relro.Vaddr >= m.relro.Filesz
}

// bytes returns fewer than size where the segment ends.
func (m *memory) bytes(address, size uint64) ([]byte, error) {
	s := m.segmentOf(address)
	if s == nil {
		return nil, nil
	}
	return m.read(s, uint32(address), make([]byte, min(size, uint64(s.end)-address)))
}

// read fills as much of the buffer as the segment has, with its pointers relocated.
func (m *memory) read(s *segment, address uint32, buffer []byte) ([]byte, error) {
	buffer = buffer[:min(len(buffer), int(s.end-address))]
	if n, err := m.file.ReadAt(buffer, s.offset+int64(address-s.start)); n < len(buffer) {
		return nil, orNotGo(err)
	}
	first, _ := slices.BinarySearchFunc(m.relocations, address, func(r relocation, at uint32) int { return cmp.Compare(r.at, at) })
	for _, r := range m.relocations[first:] {
		if int(r.at-address)+8 > len(buffer) {
			break
		}
		le.PutUint64(buffer[r.at-address:], uint64(r.target))
	}
	return buffer, nil
}

const (
	chunkSize = 1 << 20
	overlap   = 1 << 10
)

// eachChunk visits the segments that have a flag, from aligned addresses. The bytes
// from size on come again in the next chunk, so that what starts before it is whole.
func (m *memory) eachChunk(ctx context.Context, flag elf.ProgFlag, visit func(s *segment, address uint32, data []byte, size int) error) error {
	buffer := make([]byte, chunkSize+overlap)
	for n := range m.segments {
		s := &m.segments[n]
		for address := uint64(s.start+7) &^ 7; address < uint64(s.end) && s.flags&flag != 0; address += chunkSize {
			data, err := m.read(s, uint32(address), buffer)
			if err == nil {
				err = visit(s, uint32(address), data, min(len(data), chunkSize))
			}
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}
