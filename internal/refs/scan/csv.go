package scan

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/refs/splice"
)

// IsCSV says whether a document is a ClusterServiceVersion.
func IsCSV(doc *yaml.Node) bool { return splice.Text(doc, "kind") == "ClusterServiceVersion" }

// Pod is the pod template of one of a CSV's deployments.
type Pod struct {
	Deployment string
	Spec       *yaml.Node
}

// Pods lists a CSV's pod specs, each once however many aliases name it.
func Pods(csv *yaml.Node) (pods []Pod) {
	seen := map[*yaml.Node]bool{}
	for _, deployment := range splice.Items(csv, "spec", "install", "spec", "deployments") {
		if spec := splice.Get(deployment, "spec", "template", "spec"); splice.IsMapping(spec) && !seen[spec] {
			seen[spec] = true
			pods = append(pods, Pod{Shorten(splice.Text(deployment, "name")), spec})
		}
	}
	return pods
}

// role is what a scalar means in OLM's schema.
type role int

const (
	imageField role = iota + 1 // of a container or of relatedImages
	relatedEnv                 // the value of RELATED_IMAGE_*
	label                      // the name of a relatedImages entry, often shaped like an image
)

// assignRoles goes by node and not by path, since a CSV's real containers may be an alias.
func (s *scanner) assignRoles(csv *yaml.Node) {
	seen := map[*yaml.Node]bool{}
	items := func(n *yaml.Node, path ...string) []*yaml.Node {
		list := splice.Get(n, path...)
		if seen[list] {
			return nil
		}
		seen[list] = true
		return splice.Items(list)
	}
	assign := func(n *yaml.Node, r role) {
		if was := s.roles[n]; n != nil && (was == 0 || r < was) {
			s.roles[n] = r
		}
	}
	for _, entry := range items(csv, "spec", "relatedImages") {
		assign(splice.Get(entry, "image"), imageField)
		assign(splice.Get(entry, "name"), label)
	}
	for _, pod := range Pods(csv) {
		for _, list := range []string{"initContainers", "containers"} {
			for _, container := range items(pod.Spec, list) {
				assign(splice.Get(container, "image"), imageField)
				for _, env := range items(container, "env") {
					if strings.HasPrefix(splice.Text(env, "name"), "RELATED_IMAGE") {
						assign(splice.Get(env, "value"), relatedEnv)
					}
				}
			}
		}
	}
}
