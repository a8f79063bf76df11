package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/imageset"
	"github.com/recatalog/recatalog/internal/model"
)

// convertImageSet is init --from-imageset. It writes no config that a run would refuse.
func (a *app) convertImageSet(path string, starter config.Starter) error {
	if a.flags.from != "" || len(a.flags.packages) > 0 {
		return fault.Usagef("--from-imageset takes the place of --from and --package; leave those out")
	}
	data, err := config.ReadFile(path)
	if err != nil {
		return fault.Usagef("--from-imageset: %w", err)
	}
	converted, err := imageset.Convert(path, data)
	if err != nil {
		return err
	}
	for n, entry := range converted.Catalogs { // oc-mirror reads a layout from where it runs
		if dir, isLayout := strings.CutPrefix(entry.Source, "oci://"); isLayout {
			converted.Catalogs[n].Source = "oci://" + a.besideConfig(dir)
		}
	}
	starter.Repository = strings.TrimPrefix(starter.Repository, "docker://") // as oc-mirror takes it
	starter.IsConverted, starter.Catalogs, starter.Extra, starter.Ignore = true, converted.Catalogs, converted.Extra, converted.Ignore
	starter.Notes = model.Convert(converted.Notes, imageset.Note.String)
	text, err := starter.Text()
	if err != nil {
		return err
	}
	c, err := config.Parse(a.flags.config, text)
	if err == nil {
		err = c.Validate(checks(needs{upstream: true, mirror: true}))
	}
	if err != nil {
		return fault.Usagef("%s would give a config that is not valid, so none was written; correct it, or the flags: %w", path, err)
	}
	if err := a.createConfig(text); err != nil {
		return err
	}
	return emit(a, struct {
		Config   string          `json:"config"`
		Catalogs []string        `json:"catalogs"`
		Images   int             `json:"images"`
		Notes    []imageset.Note `json:"notes"`
	}{a.flags.config, c.Targets(), len(converted.Extra), orEmpty(converted.Notes)}, func(out io.Writer) {
		notes := map[imageset.NoteKind][]string{}
		for _, note := range converted.Notes {
			notes[note.Kind] = append(notes[note.Kind], note.String())
		}
		fmt.Fprintf(out, "Wrote %s, with %s. Try recatalog plan next.\n", a.flags.config, count(len(converted.Extra), "additional image"))
		writeList(out, "Catalogs", model.Convert(converted.Catalogs, func(entry config.Catalog) string {
			return fmt.Sprintf("%s/%s, from %s", strings.TrimRight(starter.Repository, "/"), entry.Catalog, entry.Source)
		}))
		writeList(out, "Left out", notes[imageset.LeftOut])
		writeList(out, "Warnings", notes[imageset.Warning])
	})
}
