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
)

func (a *app) initCommand() *cobra.Command {
	command := a.command("init", "Write a short, commented config", nil, func(context.Context, []string) error {
		f := a.flags
		text, err := config.Starter{
			Catalog:    cmp.Or(a.besideConfig(f.from), "quay.io/operatorhubio/catalog:latest"),
			Repository: cmp.Or(f.to, "registry.example.com/olm"),
			Packages:   f.packages,
			Key:        cmp.Or(a.besideConfig(f.key), "cosign.key"),
			Unsigned:   f.unsigned,
		}.Text()
		if err != nil {
			return err
		}
		file, err := os.OpenFile(f.config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fault.Usagef("%s exists; edit it, or name another file with --config", f.config)
		} else if err != nil {
			return fault.Advise(err, "check the path of --config")
		}
		_, err = file.Write(text)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		return emit(a, struct {
			Config string `json:"config"`
		}{f.config}, func(out io.Writer) {
			fmt.Fprintf(out, "Wrote %s. Choose packages with recatalog list, then try recatalog plan.\n", f.config)
		})
	})
	command.Example = "  recatalog init --to registry.example.com/olm --package cert-manager\n  recatalog init --from quay.io/operatorhubio/catalog:latest --to registry.example.com/olm --unsigned"
	return command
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
