package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

func (a *app) initCommand() *cobra.Command {
	var imageSet string
	command := a.command("init", "Write a short, commented config, or convert oc-mirror's", nil, func(context.Context, []string) error {
		f := a.flags
		packages := model.Convert(f.packages, func(name string) config.Package { return config.Package{Name: name} })
		starter := config.Starter{
			Catalogs:   []config.Catalog{{Source: cmp.Or(a.besideConfig(f.from), "quay.io/operatorhubio/catalog:latest"), Packages: packages}},
			Repository: cmp.Or(f.to, "registry.example.com/olm"),
			Key:        cmp.Or(a.besideConfig(f.key), "cosign.key"),
			Unsigned:   f.unsigned,
		}
		if imageSet != "" {
			return a.convertImageSet(imageSet, starter)
		}
		text, err := starter.Text()
		if err == nil {
			err = a.createConfig(text)
		}
		if err != nil {
			return err
		}
		return emit(a, struct {
			Config string `json:"config"`
		}{f.config}, func(out io.Writer) {
			fmt.Fprintf(out, "Wrote %s. Choose packages with recatalog list, then try recatalog plan.\n", f.config)
		})
	})
	command.Example = "  recatalog init --to registry.example.com/olm --package cert-manager\n  recatalog init --from quay.io/operatorhubio/catalog:latest --to registry.example.com/olm --unsigned\n" +
		"  recatalog init --from-imageset imageset-config.yaml --to registry.example.com/olm"
	command.Flags().StringVar(&imageSet, "from-imageset", "", "convert this `file`, an ImageSetConfiguration of oc-mirror")
	_ = command.MarkFlagFilename("from-imageset", "yaml", "yml")
	return command
}

func (a *app) createConfig(text []byte) error {
	file, err := os.OpenFile(a.flags.config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.Usagef("%s exists; edit it, or name another file with --config", a.flags.config)
	} else if err != nil {
		return fault.Advise(err, "check the path of --config")
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// besideConfig rewrites a flag's relative path as the config would read it. Anything else stays as it is.
func (a *app) besideConfig(value string) string {
	if _, err := os.Stat(value); err != nil || filepath.IsAbs(value) {
		return value
	}
	relative, err := filepath.Rel(absolute(filepath.Dir(a.flags.config)), absolute(value))
	if err != nil {
		return absolute(value)
	}
	return relative
}

func (a *app) schemaCommand() *cobra.Command {
	return a.command("schema", "Print the config's JSON Schema", nil, func(context.Context, []string) error {
		schema, err := config.Schema()
		if err == nil {
			_, err = a.Stdout.Write(schema)
		}
		return err
	})
}
