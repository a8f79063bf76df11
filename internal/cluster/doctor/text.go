package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
)

const podsShown = 3

func oneLine(message string) string { return strings.Join(strings.Fields(message), " ") }

// WriteText prints the diagnosis for people.
func (d Diagnosis) WriteText(w io.Writer) {
	counts := []string{english.Plural(d.Pods, "pod", ""), english.Plural(d.CatalogSources, "CatalogSource", "")}
	if d.ClusterCatalogs > 0 {
		counts = append(counts, english.Plural(d.ClusterCatalogs, "ClusterCatalog", ""))
	}
	fmt.Fprintf(w, "Read %s.\n", english.WordSeries(counts, "and"))
	if len(d.Images)+len(d.Catalogs) == 0 {
		fmt.Fprintln(w, "Among them, no image fails to pull or is named outside the mirror, and no catalog is unreachable.")
	}
	for n, catalog := range d.Catalogs {
		if n == 0 || catalog.Kind != d.Catalogs[n-1].Kind {
			fmt.Fprintf(w, "\n%ss that OLM cannot reach:\n", catalog.Kind)
		}
		fmt.Fprintf(w, "  %s (%s): %s\n", catalog.Name, catalog.State, catalog.Image)
		if catalog.Message != "" {
			fmt.Fprintf(w, "    catalogd: %s\n", oneLine(catalog.Message))
		}
		fmt.Fprintf(w, "    fix: %s\n", catalog.Next)
	}
	for n, image := range d.Images {
		if n == 0 || image.Failing != d.Images[n-1].Failing {
			fmt.Fprintln(w, map[bool]string{true: "\nImages that fail to pull:", false: "\nImages that are named outside the mirror, and are not failing now:"}[image.Failing])
		}
		pods := strings.Join(image.Pods[:min(len(image.Pods), podsShown)], ", ")
		if more := len(image.Pods) - podsShown; more > 0 {
			pods += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintf(w, "  %s\n    pods: %s\n", image.Image, pods)
		if image.Failing {
			fmt.Fprintf(w, "    kubelet: %s\n", oneLine(image.Message))
		}
		fmt.Fprintf(w, "    why: %s\n    fix: %s\n", image.Why, image.Next)
	}
	if len(d.Extra) > 0 {
		fmt.Fprintln(w, "\nAdd to the config:\n\nimages:\n  extra:")
	}
	for _, name := range d.Extra {
		fmt.Fprintf(w, "  - %q\n", name)
	}
}
