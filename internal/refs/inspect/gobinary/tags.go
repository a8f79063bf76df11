package gobinary

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"reflect"
)

// Default is the value that a struct tag gives a field, as libraries that read the environment take it.
type Default struct{ Field, Variable, Value string }

// Defaults visits the struct tags that have one. They are part of the types, and so are no literals.
func (b *Binary) Defaults(ctx context.Context, visit func(Default)) error {
	const reach = overlap / 2
	marker := []byte(`efault:"`)
	return b.memory.eachChunk(ctx, elf.PF_R, func(s *segment, address uint32, data []byte, size int) error {
		at := reach // the chunk before has seen the markers up to here, and has the names that go with them
		if address-s.start < chunkSize {
			at = 0
		}
		for at < len(data) {
			next := bytes.Index(data[at:], marker)
			if next < 0 || at+next >= size+reach {
				break
			}
			at += next
			if field, tag := nameAround(data, at); tag != "" {
				visit(Default{field, tag.Get("env") + tag.Get("envconfig"), tag.Get("default") + tag.Get("envDefault") + tag.Get("env-default")})
			}
			at += len(marker)
		}
		return nil
	})
}

// nameAround finds the record whose tag holds data[at]: a byte of flags, then the name and the tag, each after its length.
func nameAround(data []byte, at int) (string, reflect.StructTag) {
	const exportedWithTag = 3
	for start := at - 3; start >= max(0, at-256); start-- {
		name, tagAt := start+2, start+2+int(data[start+1])
		if data[start] != exportedWithTag || tagAt == name || tagAt >= at {
			continue
		}
		size, width := binary.Uvarint(data[tagAt:])
		if end := tagAt + width + int(size); width > 0 && size < overlap/2 && end > at && end <= len(data) {
			return string(data[name:tagAt]), reflect.StructTag(data[tagAt+width : end])
		}
	}
	return "", ""
}
