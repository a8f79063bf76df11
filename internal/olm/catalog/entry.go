package catalog

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/operator-framework/operator-registry/alpha/property"
)

// Entry is one olm.bundle blob. Editing it keeps the fields that we do not know.
type Entry struct{ blob object }

// Entries calls visit for each of a package's bundles, oldest first. visit may keep the Entry.
func (c *Catalog) Entries(name string, visit func(*Entry) error) error {
	p := c.packages[name]
	if p == nil {
		return fmt.Errorf("package %s is not in the catalog", name)
	}
	for _, b := range p.Bundles {
		entry, err := b.Entry()
		if err != nil {
			return err
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// Entry reads the bundle's full blob from the spool.
func (b *Bundle) Entry() (*Entry, error) {
	blob, err := b.span.read()
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.Name, err)
	}
	return &Entry{blob}, nil
}

// Name is the bundle's name.
func (e *Entry) Name() string { return e.blob.text("name") }

// SetImage names another bundle image.
func (e *Entry) SetImage(image string) { e.blob.set("image", image) }

// EditRelated passes each image of relatedImages through edit, and then appends those of add that are not listed.
func (e *Entry) EditRelated(edit func(image string) (replacement string, keep bool), add []string) {
	before := e.blob.children("relatedImages")
	var after []object
	listed := map[string]bool{}
	for _, related := range before {
		image, keep := edit(related.text("image"))
		if !keep {
			continue
		}
		if image != related.text("image") {
			related.set("image", image)
		}
		after = append(after, related)
		listed[image] = true
	}
	for _, image := range add {
		if !listed[image] {
			after = append(after, object{"name": "", "image": image})
			listed[image] = true
		}
	}
	if len(before)+len(after) > 0 {
		e.blob.setChildren("relatedImages", after)
	}
}

// Manifests gives each olm.bundle.object's data and each olm.csv.metadata's value, as JSON. It fails on one that opm would refuse.
func (e *Entry) Manifests() ([][]byte, error) {
	var all [][]byte
	for n, p := range e.blob.children("properties") {
		var document []byte
		var err error
		switch p.text("type") {
		case property.TypeBundleObject:
			document, err = objectJSON(p.child("value").text("data"))
		case property.TypeCSVMetadata:
			document, err = checkedMetadata(p)
		}
		if err != nil {
			return nil, fmt.Errorf("bundle %s: properties[%d] (%s): %w", e.Name(), n, p.text("type"), err)
		}
		if document != nil {
			all = append(all, document)
		}
	}
	return all, nil
}

// checkedMetadata is an olm.csv.metadata's value as JSON, or nil if it has none.
func checkedMetadata(p object) ([]byte, error) {
	var text bytes.Buffer
	if err := encode(&text, p.get("value")); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text.Bytes(), new(property.CSVMetadata)); err != nil || p.child("value") == nil {
		return nil, err
	}
	return bytes.TrimSpace(text.Bytes()), nil
}

// EditManifests passes what Manifests returns through edit, which returns JSON.
// A document that comes back the same keeps its bytes.
func (e *Entry) EditManifests(edit func([]byte) ([]byte, error)) error {
	for n, p := range e.blob.children("properties") {
		var err error
		switch p.text("type") {
		case property.TypeBundleObject:
			err = editObject(p.child("value"), edit)
		case property.TypeCSVMetadata:
			err = editMetadata(p, edit)
		}
		if err != nil {
			return fmt.Errorf("bundle %s: properties[%d] (%s): %w", e.Name(), n, p.text("type"), err)
		}
	}
	return nil
}

func editObject(value object, edit func([]byte) ([]byte, error)) error {
	before, err := objectJSON(value.text("data"))
	if err != nil || before == nil {
		return err
	}
	after, err := edit(slices.Clone(before))
	if err == nil && !bytes.Equal(before, after) {
		value.set("data", base64.StdEncoding.EncodeToString(after))
	}
	return err
}

// objectJSON decodes an embedded object, which opm also accepts as YAML. It is nil for an empty one.
func objectJSON(data string) ([]byte, error) {
	decoded, err := base64.StdEncoding.DecodeString(data)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(decoded), []byte("{")) {
		return decoded, nil
	}
	for document, err := range splitYAML(bytes.NewReader(decoded)) {
		return bytes.TrimSpace(document.full), err // opm reads only the first
	}
	return nil, nil
}

func editMetadata(p object, edit func([]byte) ([]byte, error)) error {
	if p.child("value") == nil {
		return nil
	}
	var before bytes.Buffer
	if err := encode(&before, p.get("value")); err != nil {
		return err
	}
	after, err := edit(bytes.TrimSpace(before.Bytes()))
	if err != nil {
		return err
	}
	value, err := decode(after)
	if err == nil {
		p.set("value", map[string]any(value))
	}
	return err
}
