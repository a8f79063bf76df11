package gobinary

import (
	"cmp"
	"context"
	"debug/elf"
	"math"
	"slices"
)

// reference is an address, and below it the instruction that uses it. Plain integers sort fastest.
type reference uint64

func (r reference) target() uint32 { return uint32(r >> 32) }
func (r reference) from() uint32   { return uint32(r) }

// referencesTo takes a sorted list.
func referencesTo(all []reference, target uint32) []reference {
	first, _ := slices.BinarySearch(all, reference(target)<<32)
	end, _ := slices.BinarySearch(all, reference(target)<<32|math.MaxUint32)
	return all[first:end]
}

// header is a pointer and a length in the program's data, as a string or a slice has.
type header struct{ target, size, at uint32 }

// scanData collects the headers, and returns what may be the table of functions.
func (b *Binary) scanData(ctx context.Context) (tables []uint32, err error) {
	m := b.memory
	low, high := uint64(m.segments[0].start), uint64(m.segments[len(m.segments)-1].end)
	err = m.eachChunk(ctx, elf.PF_R, func(s *segment, address uint32, data []byte, size int) error {
		mayPoint := !m.isPIE || s.flags&elf.PF_W != 0 // elsewhere in such a program, small numbers would pass for addresses
		for at := 0; at < size && at+16 <= len(data); at += 8 {
			word := le.Uint64(data[at:])
			if word < low || word >= high {
				if isTableStart(word) && len(tables) < maxSegments {
					tables = append(tables, address+uint32(at))
				}
				continue
			}
			length := le.Uint64(data[at+8:])
			if to := m.segmentOf(word); mayPoint && to != nil && length > 0 && length <= uint64(to.end)-word {
				b.headers = append(b.headers, header{uint32(word), uint32(length), address + uint32(at)})
			}
		}
		if len(b.headers) > maxHeaders {
			return ErrTooLarge
		}
		return nil
	})
	return tables, err
}

func (b *Binary) sortHeaders() {
	b.headers = slices.DeleteFunc(b.headers, func(h header) bool { return b.functions.covers(h.at) || b.functions.covers(h.target) })
	slices.SortFunc(b.headers, func(x, y header) int {
		return cmp.Or(cmp.Compare(x.target, y.target), cmp.Compare(x.size, y.size), cmp.Compare(x.at, y.at))
	})
}

// scanCode matches instructions by their bytes. It need not decode the others: a false match seldom gives a valid address.
func (b *Binary) scanCode(ctx context.Context) error {
	err := b.memory.eachChunk(ctx, elf.PF_X, func(_ *segment, address uint32, data []byte, size int) error {
		if b.memory.machine == elf.EM_X86_64 {
			b.scanAMD64(address, data, size)
		} else {
			b.scanARM64(address, data, size)
		}
		if len(b.addresses)+len(b.loads) > maxReferences {
			return ErrTooLarge
		}
		return nil
	})
	slices.Sort(b.addresses)
	slices.Sort(b.loads)
	return err
}

// scanAMD64 finds LEA, MOV and MOVUPS with an operand that is relative to the instruction.
func (b *Binary) scanAMD64(address uint32, data []byte, size int) {
	const length = 7
	for at := 0; at < size && at+length <= len(data); at++ {
		if data[at+2]&0xc7 != 0x05 {
			continue
		}
		isWide := data[at]&0xfb == 0x48
		if isLoad := isWide && data[at+1] == 0x8b || data[at] == 0x0f && data[at+1] == 0x10; isLoad || isWide && data[at+1] == 0x8d {
			from := address + uint32(at)
			b.addReference(from, from+length+le.Uint32(data[at+3:]), isLoad)
		}
	}
}

// scanARM64 finds ADRP, which gives a page, with the ADD or LDR that follows it.
func (b *Binary) scanARM64(address uint32, data []byte, size int) {
	for at := 0; at < size && at+8 <= len(data); at += 4 {
		first, second := le.Uint32(data[at:]), le.Uint32(data[at+4:])
		if first&0x9f000000 != 0x90000000 || second>>5&31 != first&31 {
			continue
		}
		from := address + uint32(at)
		page, offset := from&^0xfff+(first>>5&0x7ffff<<2|first>>29&3)<<12, second>>10&0xfff
		switch second & 0xffc00000 {
		case 0x91000000:
			b.addReference(from, page+offset, false)
		case 0xf9400000:
			b.addReference(from, page+offset*8, true)
		}
	}
}

func (b *Binary) addReference(from, target uint32, isLoad bool) {
	if !b.functions.isCode(from) || b.functions.covers(target) || b.memory.segmentOf(uint64(target)) == nil {
		return
	}
	if r := reference(target)<<32 | reference(from); isLoad {
		b.loads = append(b.loads, r)
	} else {
		b.addresses = append(b.addresses, r)
	}
}
