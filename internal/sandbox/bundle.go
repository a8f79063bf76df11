package sandbox

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"
)

const bundleLabel = "operators.operatorframework.io.bundle."

var csvKind = regexp.MustCompile(`(?m)^(kind|[\s{]*"kind"): *["']?ClusterServiceVersion\b`)

// Bundle is a bundle in the upstream registry. A Catalog is rendered from Image and
// Files, so a test can change those to make the catalog disagree with the image.
type Bundle struct {
	Package string
	Name    string // the CSV's
	Version string
	Image   string // as a catalog names it: quay.io/sandbox/<package>-bundle:v<version>
	Digest  string
	Files   Files
}

// csv is what a catalog needs of a ClusterServiceVersion.
type csv struct {
	Metadata struct {
		Name        string
		Annotations object
	}
	Spec struct {
		Version, Replaces        string
		DisplayName, Description string
		Skips                    []string
		InstallModes             json.RawMessage
		RelatedImages            []relatedImage
		CRDs                     struct{ Owned, Required []crd } `json:"customresourcedefinitions"`
		Install                  struct {
			Spec struct {
				Deployments []struct {
					Spec struct {
						Template struct {
							Spec struct{ Containers, InitContainers []relatedImage }
						}
					}
				}
			}
		}
	}
}

type relatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

type crd struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

// PutBundle builds a bundle image from manifests/ and metadata/. It puts none of
// the images that they reference. For a directory, pass ReadFiles(t, os.DirFS(dir)).
func (u *Upstream) PutBundle(files Files) Bundle {
	u.t.Helper()
	labels, parsed := annotationsOf(u.t, files), csvOf(u.t, files)
	b := Bundle{Package: labels[bundleLabel+"package.v1"], Name: parsed.Metadata.Name, Version: parsed.Spec.Version, Files: files}
	b.Image = "quay.io/sandbox/" + b.Package + "-bundle:" + versionTag(b.Version)
	b.Digest = u.PutImage(b.Image, Image{Platforms: []string{"linux/amd64"}, Docker: true, Layers: []Layer{{Files: files}}, Config: v1.Config{Labels: labels}})
	return b
}

func versionTag(version string) string { return "v" + strings.ReplaceAll(version, "+", "_") }

func annotationsOf(t T, files Files) map[string]string {
	t.Helper()
	var metadata struct{ Annotations map[string]string }
	check(t, yaml.Unmarshal([]byte(files["metadata/annotations.yaml"]), &metadata))
	if metadata.Annotations[bundleLabel+"package.v1"] == "" {
		t.Fatalf("sandbox: metadata/annotations.yaml has no package in the bundle of %v", files.names())
	}
	return metadata.Annotations
}

func csvOf(t T, files Files) (parsed csv) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(files.CSV()), &parsed))
	if parsed.Metadata.Name == "" {
		t.Fatalf("sandbox: no ClusterServiceVersion among %v", files.names())
	}
	return parsed
}

// images lists what opm would: the related images, then the containers'.
func (c csv) images() []relatedImage {
	images := slices.Clone(c.Spec.RelatedImages)
	for _, deployment := range c.Spec.Install.Spec.Deployments {
		pod := deployment.Spec.Template.Spec
		for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			if !slices.ContainsFunc(images, func(r relatedImage) bool { return r.Image == container.Image }) {
				images = append(images, relatedImage{Image: container.Image})
			}
		}
	}
	return images
}
