package inspect

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
)

func (r *reader) jar(name string, content io.Reader, size int64, depth int) error {
	if depth == 0 {
		return r.onDisk(content, size, func(file io.ReaderAt) error { return r.jarEntries(name, file, size, depth) })
	}
	data, err := io.ReadAll(io.LimitReader(content, maxNested+1))
	if len(data) > maxNested {
		return fmt.Errorf("it holds a jar that is over the limit of %d MiB", maxNested>>20)
	} else if err != nil {
		return err
	}
	return r.jarEntries(name, bytes.NewReader(data), int64(len(data)), depth)
}

// boundedFile limits the list of a jar's files, which is read whole and takes several times its size.
type boundedFile struct {
	io.ReaderAt
	left int
}

func (f *boundedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.left -= len(p)
	if f.left < 0 {
		return 0, fmt.Errorf("its list of files is over the limit of %d MiB", maxText>>20)
	}
	return f.ReaderAt.ReadAt(p, offset)
}

// Classes of these widely used libraries name no operand, and are most of an operator's.
var libraryClasses = []string{"com/fasterxml/", "com/google/", "io/fabric8/", "io/kubernetes/", "io/netty/", "io/quarkus/", "io/smallrye/", "io/vertx/",
	"jakarta/", "javax/", "kotlin/", "org/apache/commons/", "org/bouncycastle/", "org/jboss/", "org/springframework/", "scala/"}

func (r *reader) jarEntries(name string, file io.ReaderAt, size int64, depth int) error {
	bounded := &boundedFile{file, maxText}
	archive, err := zip.NewReader(bounded, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	bounded.left, r.file.isJar = math.MaxInt, true
	for _, entry := range archive.File {
		extension := path.Ext(entry.Name)
		isOwnClass := extension == ".class" && !slices.ContainsFunc(libraryClasses, func(prefix string) bool { return strings.HasPrefix(entry.Name, prefix) })
		isWanted := isOwnClass || isTextFile(entry.Name) || slices.Contains([]string{".jar", ".tgz", ".gz"}, extension)
		if !isWanted || len(entry.Name) > 1024 || extension != ".class" && isSkipped(entry.Name) {
			continue
		}
		if err := r.jarEntry(within(name, entry.Name), entry, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) jarEntry(name string, entry *zip.File, depth int) error {
	// Entries may overlap, so what is read counts too. The reader fails an entry that is longer than it says.
	size := int64(min(max(entry.UncompressedSize64, entry.CompressedSize64), maxLayerBytes))
	if err := r.spend(size); err != nil {
		return err
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return r.read(name, content, size, depth)
}

// constantSizes has the bytes that follow the tag of each kind of constant, other than text.
var constantSizes = map[byte]int{3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}

// inClass searches the constant pool of a Java class. A repository goes with the versions in the same class.
func inClass(name string, data []byte) (found []model.Candidate) {
	const text, long, double = 1, 5, 6
	if len(data) < 10 {
		return nil
	}
	var versions []string
	pool := data[10:]
	for left := int(binary.BigEndian.Uint16(data[8:])) - 1; left > 0 && len(pool) >= 3; left-- {
		tag, size := pool[0], constantSizes[pool[0]]
		switch tag {
		case text:
			size = 2 + int(binary.BigEndian.Uint16(pool[1:]))
		case long, double:
			left--
		}
		if size == 0 || size >= len(pool) {
			break
		}
		constant := pool[1 : 1+size]
		pool = pool[1+size:]
		if tag != text || !isWord(constant[2:]) {
			continue
		}
		word := strings.ReplaceAll(string(constant[2:]), "\x01", "%s") // where javac joins strings
		if isVersion(word) {
			versions = append(versions, word)
		} else if n, ok := parseName(word); ok && n.standsAlone && n.Form != model.NamePart {
			n.File, n.Field = name, "a constant"
			found = append(found, n.Candidate)
		}
	}
	for n := range found {
		if found[n].Form == model.RepositoryName {
			found[n].Tags = highestFirst(versions, maxTags)
		}
	}
	return found
}
