// Package imageset converts oc-mirror's ImageSetConfiguration.
package imageset

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Converted is what a file asks for, in the config's terms.
type Converted struct {
	Catalogs []config.Catalog // never empty
	Extra    []string
	Ignore   []string
	Notes    []Note // in the file's order
}

// NoteKind says how a Note bears on the result.
type NoteKind string

// The kinds.
const (
	LeftOut NoteKind = "left-out"
	Warning NoteKind = "warning"
)

// Note is something that was not carried over as it stands.
type Note struct {
	Kind NoteKind `json:"kind"`
	Key  string   `json:"key"`
	Line int      `json:"line"`
	Text string   `json:"text"`
}

func (n Note) String() string { return fmt.Sprintf("%s (line %d): %s", n.Key, n.Line, n.Text) }

type converter struct {
	*reader
	Converted
	isV1    bool // the document is for oc-mirror v1
	extra   []image
	blocked []*regexp.Regexp
}

type image struct {
	name ref.Image
	text string
	at   node
}

const kind = "ImageSetConfiguration"

// Convert takes every ImageSetConfiguration among a file's documents.
func Convert(file string, data []byte) (*Converted, error) {
	roots, err := config.Documents(file, data)
	if err != nil {
		return nil, err
	}
	c := &converter{reader: &reader{file: file}}
	found := false
	for _, root := range roots {
		at := c.at(root, "", root.Line)
		if len(root.Content) > 0 && c.document(c.mapping(at)) {
			found = true
		}
	}
	if !found {
		return nil, fault.Usagef("%s has no document of the kind %s; name the file that oc-mirror takes as --config", file, kind)
	}
	if len(c.problems) > 0 {
		return nil, &fault.Usage{Err: errors.Join(c.problems...)}
	}
	c.addExtra()
	c.Notes = slices.SortedStableFunc(slices.Values(c.notes), func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	switch {
	case len(c.Catalogs) > 0:
	case len(c.Extra) > 0:
		c.Catalogs = []config.Catalog{{Source: config.NoSource, Catalog: "additional-images:latest"}}
	default:
		var lines strings.Builder
		for _, note := range c.Notes {
			fmt.Fprintf(&lines, "\n%s", note)
		}
		return nil, fault.Usagef("%s has no operators and no additionalImages, which are what recatalog mirrors%s", file, &lines)
	}
	return &c.Converted, nil
}

// document says whether it is an ImageSetConfiguration.
func (c *converter) document(m *mapping) bool {
	if is := m.text("kind"); !strings.EqualFold(is, kind) && (is != "" || m.get("mirror").Node == nil) {
		instead := map[bool]string{true: "recatalog prune deletes what no publication needs", false: "only an " + kind + " is converted"}
		c.note(LeftOut, m.get("kind"), "the document's kind is %q; %s", is, instead[is == "Delete"+kind])
		return false
	}
	_, version, _ := strings.Cut(m.text("apiVersion"), "/")
	if c.isV1 = version == "v1alpha2"; !c.isV1 && version != "v2alpha1" {
		c.note(Warning, m.get("apiVersion"), "it is neither mirror.openshift.io/v1alpha2 nor v2alpha1, and is read as the latter")
	}
	m.get("metadata")
	m.leaveOut("storageConfig", "not needed: recatalog keeps its state in the mirror, beside each catalog")
	m.leaveOut("archiveSize", "pass --split to recatalog export")
	mirror := c.mapping(m.get("mirror"))
	for _, key := range []string{"platform", "ocp"} {
		mirror.leaveOut(key, "recatalog does not mirror OpenShift releases; keep oc-mirror for them, with only this section")
	}
	mirror.leaveOut("helm", "recatalog does not mirror charts; push them with helm, and list their images under images.extra")
	mirror.leaveOut("samples", "oc-mirror does not mirror them either; list their images under images.extra")
	mirror.each("operators", "catalog", c.operator)
	mirror.each("additionalImages", "name", c.additionalImage)
	mirror.each("blockedImages", "name", c.blockedImage)
	mirror.finish()
	m.finish()
	return true
}

const platformsInstead = "set images.platforms, which holds for every image; without it all platforms are kept"

func (c *converter) additionalImage(m *mapping) {
	for _, key := range []string{"targetRepo", "targetTag"} {
		m.leaveOut(key, "an image keeps its upstream host, path and tag below destination.repository; use that name")
	}
	m.leaveOut("platforms", platformsInstead)
	text := strings.TrimPrefix(m.text("name"), "docker://")
	name, err := ref.Parse(text)
	switch {
	case text == "":
	case strings.HasPrefix(text, "oci:"):
		c.note(LeftOut, m.node, "%q is on a disk; push it to a registry, and list that name under images.extra", text)
	case err != nil:
		c.note(LeftOut, m.node, "%v; correct it, and list it under images.extra", err)
	default:
		c.extra = append(c.extra, image{name, text, m.node})
	}
}

// blockedImage becomes images.ignore, and not block: oc-mirror skips the image, and keeps the bundle that names it.
func (c *converter) blockedImage(m *mapping) {
	text := m.text("name")
	expression, err := regexp.Compile(text)
	switch {
	case text == "" || slices.Contains(c.Ignore, "/"+text+"/"):
	case err != nil:
		c.note(LeftOut, m.node, "%q is not a regular expression, so oc-mirror blocks nothing by it; images.ignore also takes patterns with *", text)
	default:
		c.blocked, c.Ignore = append(c.blocked, expression), append(c.Ignore, "/"+text+"/")
	}
}

func (c *converter) addExtra() {
	seen := map[ref.Image]bool{}
	for _, one := range c.extra {
		n := slices.IndexFunc(c.blocked, func(blocked *regexp.Regexp) bool {
			return blocked.MatchString(one.text) || blocked.MatchString(one.name.String())
		})
		if n >= 0 {
			c.note(LeftOut, one.at, "%q under blockedImages matches %s, so oc-mirror does not copy it either", c.blocked[n], one.text)
		} else if !seen[one.name] {
			c.Extra, seen[one.name] = append(c.Extra, one.text), true
		}
	}
}
