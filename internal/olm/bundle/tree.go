package bundle

import (
	"path"
	"strings"

	"github.com/recatalog/recatalog/internal/oci"
)

// maxLinks is how many symbolic links one path may lead through, as on Linux.
const maxLinks = 40

// node is a directory, a file, a symbolic link, or with no field set, something else, such as a device.
type node struct {
	children map[string]*node
	file     *file // shared by hard links
	target   string
	isLink   bool // of either kind, though it may lead nowhere
}

// file is a regular file in a layer.
type file struct {
	layer, entry int
	size         int64
	data         []byte // nil until it is read
}

// tree is an image's file system.
type tree struct {
	root *node
	room int // for further nodes
}

func newDirectory() *node { return &node{children: map[string]*node{}} }

// put adds a node in place of what is there, though a directory keeps its content.
func (t *tree) put(name string, n *node) error {
	dir := t.root
	parts := strings.Split(name, "/")
	for at, part := range parts {
		next := n
		if at < len(parts)-1 {
			next = newDirectory()
		}
		if was := dir.children[part]; was != nil && was.children != nil && next.children != nil {
			dir = was
			continue
		}
		t.room--
		if t.room < 0 {
			return oci.ErrTooMany
		}
		dir.children[part] = next
		dir = next
	}
	return nil
}

// remove deletes a path with all below it.
func (t *tree) remove(name string) {
	if name == "." {
		t.root = newDirectory()
	} else if dir := t.at(path.Dir(name)); dir != nil {
		delete(dir.children, path.Base(name))
	}
}

// at returns the node at a clean path, or nil. It follows no link.
func (t *tree) at(name string) *node {
	n := t.root
	for part := range strings.SplitSeq(name, "/") {
		if n != nil && part != "." {
			n = n.children[part]
		}
	}
	return n
}

// resolve returns what a path leads to in a container, where no link can leave the root, or nil.
func (t *tree) resolve(name string) *node {
	trail := []*node{t.root}
	for links := 0; name != ""; {
		var part string
		part, name, _ = strings.Cut(name, "/")
		switch n := trail[len(trail)-1].children[part]; {
		case part == "" || part == ".":
		case part == "..":
			trail = trail[:max(1, len(trail)-1)]
		case n == nil || n.target != "" && links == maxLinks:
			return nil
		case n.target == "":
			trail = append(trail, n)
		default:
			links++
			name = n.target + "/" + name
			if path.IsAbs(n.target) {
				trail = trail[:1]
			}
		}
	}
	return trail[len(trail)-1]
}

// walk visits all but the directories at or below n, whose path is name. It follows no link.
func (n *node) walk(name string, visit func(name string)) {
	if n.children == nil {
		visit(name)
	}
	for base, child := range n.children {
		child.walk(path.Join(name, base), visit)
	}
}
