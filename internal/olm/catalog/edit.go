package catalog

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"
)

// Edit copies what Write wrote from r to w, a blob at a time, and passes each
// bundle through edit. It then validates the result as opm validate would; if
// that fails, what w holds must not be used.
func Edit(w io.Writer, r io.Reader, edit func(*Entry) error) error {
	var result declcfg.DeclarativeConfig
	for raw, err := range splitJSON(r) {
		if err != nil {
			return err
		}
		blob, err := decode(raw.full)
		if err != nil {
			return err
		}
		if blob.text("schema") == declcfg.SchemaBundle {
			if err := edit(&Entry{blob}); err != nil {
				return err
			}
		}
		if err := encode(w, blob); err != nil {
			return err
		}
		part, err := checkBlob(blob)
		if err != nil {
			return fmt.Errorf("the rebuilt catalog is invalid: %s %q: %w", blob.text("schema"), blob.text("name"), err)
		}
		result.Merge(part)
	}
	if err := validate(result); err != nil {
		return fmt.Errorf("the rebuilt catalog is invalid: %w", err)
	}
	return nil
}

// checkBlob checks what can be checked of a blob alone, and returns only what
// the validation of its package needs. It modifies blob.
func checkBlob(blob object) (*declcfg.DeclarativeConfig, error) {
	if blob.text("schema") == declcfg.SchemaBundle {
		for _, p := range blob.children("properties") {
			if value := p.child("value"); p.text("type") == property.TypeBundleObject && value.text("data") != "" {
				if _, err := objectJSON(value.text("data")); err != nil {
					return nil, fmt.Errorf("%s: %w", property.TypeBundleObject, err)
				}
				value.set("data", "e30=") // {}
			}
			if p.text("type") == property.TypeCSVMetadata {
				if _, err := checkedMetadata(p); err != nil {
					return nil, fmt.Errorf("%s: %w", property.TypeCSVMetadata, err)
				}
				p.set("value", object{}) // opm's loader would read it four times more
			}
		}
	}
	var text bytes.Buffer
	if err := encode(&text, blob); err != nil {
		return nil, err
	}
	part, err := declcfg.LoadReader(&text)
	if err != nil {
		return nil, err
	}
	part.Others = nil
	for n := range part.Bundles {
		b := &part.Bundles[n]
		if _, err := property.Parse(b.Properties); err != nil {
			return nil, err
		}
		b.Properties = slices.DeleteFunc(b.Properties, func(p property.Property) bool { return p.Type != property.TypePackage })
	}
	return part, nil
}

func validate(config declcfg.DeclarativeConfig) error {
	if _, err := declcfg.ConvertToModel(config); err != nil {
		return oneLine{err}
	}
	return nil
}

// oneLine flattens the tree that operator-registry draws of its errors.
type oneLine struct{ error }

func (e oneLine) Unwrap() error { return e.error }

func (e oneLine) Error() string {
	tree := strings.NewReplacer("invalid index:", "", "└──", "", "├──", "", "│", "")
	return strings.Join(strings.Fields(tree.Replace(e.error.Error())), " ")
}
