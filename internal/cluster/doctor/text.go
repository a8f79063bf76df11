package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
)

const podsShown = 3

// WriteText prints the diagnosis for people.
func (d Diagnosis) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Read %s and %s.\n", english.Plural(d.Pods, "pod", ""), english.Plural(d.CatalogSources, "CatalogSource", ""))
	if len(d.Images)+len(d.Catalogs) == 0 {
		fmt.Fprintln(w, "Among them, no image fails to pull or is named outside the mirror, and no CatalogSource is unreachable.")
	}
	for n, catalog := range d.Catalogs {
		if n == 0 {
			fmt.Fprintln(w, "\nCatalogSources that OLM cannot reach:")
		}
		fmt.Fprintf(w, "  %s (%s): %s\n    fix: %s\n", catalog.Name, catalog.State, catalog.Image, catalog.Next)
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
			fmt.Fprintf(w, "    kubelet: %s\n", strings.Join(strings.Fields(image.Message), " "))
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
