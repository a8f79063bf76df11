package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/cluster/doctor"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
)

func (a *app) nodeConfigCommand() *cobra.Command {
	var runtime, out string
	command := a.command("node-config", "Write the mirror rules for a node's container runtime", nil, func(ctx context.Context, _ []string) error {
		if runtime := cluster.Runtime(runtime); runtime != cluster.Containerd && runtime != cluster.CRIO {
			return fault.Usagef("--runtime %q is not containerd or crio; for OpenShift, use recatalog manifests --only idms,itms", runtime)
		}
		all, err := a.readPublications(ctx, needs{})
		if err != nil {
			return err
		}
		node := cluster.NewNodeConfig(joined(all), all[0].Config, cluster.Runtime(runtime))
		files, err := node.Write(out)
		if err != nil {
			return err
		}
		if len(node.NotMirrored) > 0 {
			logging.From(ctx).Warn(fmt.Sprintf("OLM needs %s, which the published catalog does not have; recatalog doctor shows the versions to add to images.extra",
				strings.Join(node.NotMirrored, " and ")))
		}
		return emit(a, struct {
			Files         []string `json:"files"`
			NotRedirected []string `json:"notRedirected,omitempty"`
		}{files, node.NotRedirected}, func(text io.Writer) {
			fmt.Fprintf(text, "The rules for %s are in %s.\n", runtime, out)
			writeList(text, "Files", files)
			writeList(text, "These rules cannot redirect the following, whose path, tag or digest differs in the mirror; the admission policy can", node.NotRedirected)
		})
	})
	command.Flags().StringVar(&runtime, "runtime", "", "the container runtime's `name`: containerd or crio")
	command.Flags().StringVar(&out, "out", "", "the `directory` to write to; nodes read /etc/containerd/certs.d or /etc/containers/registries.conf.d")
	_ = command.MarkFlagRequired("runtime")
	_ = command.MarkFlagRequired("out")
	return command
}

func (a *app) doctorCommand() *cobra.Command {
	command := a.command("doctor FILE", "List a cluster's images that fail to pull or are outside the mirror, with fixes", nil, func(ctx context.Context, args []string) error {
		objects, err := a.readObjects(args[0])
		if err != nil {
			return fault.Usagef("%w; give the output of kubectl get pods,catalogsources -A -o json", err)
		}
		all, err := a.readPublications(ctx, needs{})
		if err != nil {
			return err
		}
		diagnosis := doctor.Diagnose(objects, joined(all), all[0].Config)
		return emit(a, diagnosis, diagnosis.WriteText)
	})
	command.Example = "  kubectl get pods,catalogsources -A -o json | recatalog doctor -"
	command.Args, command.ValidArgsFunction = cobra.ExactArgs(1), nil
	return command
}

func (a *app) readObjects(path string) (*doctor.Objects, error) {
	name, input := "standard input", a.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		name, input = path, file
	}
	objects, err := doctor.Read(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return objects, nil
}
