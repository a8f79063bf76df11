package catalog

import (
	"errors"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/operator-framework/operator-registry/alpha/declcfg"

	"github.com/recatalog/recatalog/internal/model"
)

// record is what stays in memory of one blob.
type record struct {
	schema, pkg, name string
	span              span
	err               error // of an olm.package or olm.channel blob; a bundle keeps its own

	defaultChannel string
	entries        []model.Entry
	bundle         *Bundle
}

func newRecord(stripped []byte) (record, error) {
	var head struct{ Schema, Package, Name string }
	err := json.Unmarshal(stripped, &head)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return record{}, fmt.Errorf("%w: %w", errSyntax, err)
	}
	if head.Schema == "" {
		return record{}, fmt.Errorf("%w: it has no schema field", errSyntax)
	}
	r := record{schema: head.Schema, pkg: head.Package, name: head.Name}
	switch r.schema {
	case declcfg.SchemaPackage:
		var pkg declcfg.Package
		r.err = json.Unmarshal(stripped, &pkg)
		r.pkg = r.name
		r.defaultChannel = pkg.DefaultChannel
	case declcfg.SchemaChannel:
		r.entries, r.err = readEntries(stripped)
	case declcfg.SchemaBundle:
		r.bundle = newBundle(stripped)
	}
	if r.hasOLMSchema() && r.pkg == "" {
		return record{}, fmt.Errorf("%w: %s %q names no package", errSyntax, r.schema, r.name)
	}
	return r, nil
}

func readEntries(stripped []byte) ([]model.Entry, error) {
	var channel declcfg.Channel
	if err := json.Unmarshal(stripped, &channel); err != nil {
		return nil, err
	}
	if len(channel.Entries) > maxEntries {
		return nil, fmt.Errorf("it is %w of %d entries", ErrLimit, maxEntries)
	}
	return model.Convert(channel.Entries, func(e declcfg.ChannelEntry) model.Entry { return model.Entry(e) }), nil
}

func (r record) hasOLMSchema() bool {
	return slices.Contains([]string{declcfg.SchemaPackage, declcfg.SchemaChannel, declcfg.SchemaBundle, declcfg.SchemaDeprecation}, r.schema)
}
