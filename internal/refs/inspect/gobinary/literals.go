package gobinary

import (
	"context"
	"io"
	"slices"
)

// HeadSize is how much of a literal is at hand without reading more.
const HeadSize = 512

// maxUses bounds the uses that are given for one literal.
const maxUses = 32

// Literal is a string or a slice of bytes. Much that is passed off as one is other data. It is valid during one visit.
type Literal struct {
	Head []byte
	Size int
	// IsLinked means that the linker set it, under -ldflags -X.
	IsLinked bool

	binary  *Binary
	address uint32
	headers []header
	inCode  bool // instructions take its address
}

// Use is a place in the code, or in a table of the data, that uses a literal.
type Use struct {
	Address  uint32
	Function int // -1 in the data
}

// Literals visits every literal, in the order of their addresses.
func (b *Binary) Literals(ctx context.Context, visit func(*Literal) error) error {
	starts, w := b.boundaries(), window{memory: b.memory, buffer: make([]byte, 64<<10)}
	headers, addresses := b.headers, b.addresses
	l := &Literal{binary: b}
	emit := func(size int) (err error) {
		l.Size = size
		data, err := w.at(l.address)
		if err != nil {
			return err
		}
		l.Head = data[:min(len(data), size, HeadSize)]
		isTerminated := size >= 3 && size < len(data) && data[size] == 0
		l.IsLinked = isTerminated && len(l.headers) > 0 && b.memory.isWritable(uint64(l.headers[0].at)) && !b.memory.isWritable(uint64(l.address))
		return visit(l)
	}
	for n, start := range starts {
		l.address, l.inCode = start, len(addresses) > 0 && addresses[0].target() == start
		for len(addresses) > 0 && addresses[0].target() == start {
			addresses = addresses[1:]
		}
		for len(headers) > 0 && headers[0].target == start {
			same := 1
			for same < len(headers) && headers[same].target == start && headers[same].size == headers[0].size {
				same++
			}
			l.headers, headers = headers[:same], headers[same:]
			if err := emit(int(l.headers[0].size)); err != nil {
				return err
			}
			l.inCode = false
		}
		if l.inCode {
			l.headers = nil
			if err := emit(int(min(sizeAt(starts, n), b.memory.segmentOf(uint64(start)).end-start))); err != nil {
				return err
			}
		}
		if n%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// boundaries lists every address at which something is known to start or end.
func (b *Binary) boundaries() []uint32 {
	var starts []uint32
	add := func(address uint32) {
		if len(starts) == 0 || starts[len(starts)-1] != address {
			starts = append(starts, address)
		}
	}
	for _, r := range b.addresses {
		add(r.target())
	}
	for _, h := range b.headers {
		add(h.target)
	}
	for _, h := range b.headers {
		add(h.target + h.size)
	}
	for _, s := range b.memory.segments {
		add(s.end)
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

// sizeAt is the distance to the next boundary. The linker sorts literals by length, so one
// that seems several times as long as both its neighbours is followed by some that nothing uses.
func sizeAt(starts []uint32, n int) uint32 {
	size := starts[n+1] - starts[n]
	if n == 0 || n+2 >= len(starts) {
		return size
	}
	before, after := starts[n]-starts[n-1], starts[n+2]-starts[n+1]
	if size >= 2*before && size%before == 0 && (after%before == 0 || after == before+1) && before > 4 {
		return before
	}
	return size
}

// window serves reads that move forward through the file.
type window struct {
	memory *memory
	buffer []byte
	start  uint32
	data   []byte
	isLast bool // of its segment
}

// at returns more than HeadSize bytes, unless the segment ends.
func (w *window) at(address uint32) (_ []byte, err error) {
	if left := len(w.data) - int(address-w.start); left <= 0 || left <= HeadSize && !w.isLast {
		w.start = address
		w.data, err = w.memory.read(w.memory.segmentOf(uint64(address)), address, w.buffer)
		w.isLast = len(w.data) < len(w.buffer)
	}
	return w.data[address-w.start:], err
}

// Open reads all of the literal.
func (l *Literal) Open() io.Reader {
	s := l.binary.memory.segmentOf(uint64(l.address))
	return io.NewSectionReader(l.binary.memory.file, s.offset+int64(l.address-s.start), int64(l.Size))
}

// FileName is the path of a file in an embed.FS, whose record has the name before the content. For any other literal it is empty.
func (l *Literal) FileName() (string, error) {
	if len(l.headers) == 0 {
		return "", nil
	}
	record, err := l.binary.memory.bytes(uint64(l.headers[0].at)-16, 16)
	if len(record) < 16 || le.Uint64(record[8:]) > 256 {
		return "", err
	}
	name, err := l.binary.memory.bytes(le.Uint64(record), le.Uint64(record[8:]))
	if !slices.Contains(name, '.') || slices.ContainsFunc(name, func(c byte) bool { return c <= ' ' || c > '~' }) {
		return "", err
	}
	return string(name), err
}

// Uses lists the instructions that use the literal, or a variable that holds it. A header that no instruction names is in a table.
func (l *Literal) Uses() (uses []Use) {
	b := l.binary
	add := func(references []reference) int {
		for _, r := range references[:min(len(references), maxUses-len(uses))] {
			uses = append(uses, Use{r.from(), b.functions.indexOf(r.from())})
		}
		return len(references)
	}
	if l.inCode {
		add(referencesTo(b.addresses, l.address))
	}
	for _, h := range l.headers[:min(len(l.headers), maxUses)] {
		if named := add(referencesTo(b.addresses, h.at)) + add(referencesTo(b.loads, h.at)); named == 0 && len(uses) < maxUses {
			uses = append(uses, Use{h.at, -1})
		}
	}
	return uses
}

// Function names the function of a use. It is empty in the data.
func (b *Binary) Function(use Use) string { return b.functions.name(use.Function) }

// InLibrary says whether a use is known to be in another organisation's code.
func (b *Binary) InLibrary(use Use) bool {
	name := b.Function(use)
	return name != "" && b.functions.isLibrary(name)
}
