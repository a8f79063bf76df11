// Package doctor compares a cluster's pods and catalogs with a publication, and says how to fix what cannot be pulled.
package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/cluster"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Diagnosis is the command's JSON output.
type Diagnosis struct {
	Pods            int       `json:"pods"`
	CatalogSources  int       `json:"catalogSources"`
	ClusterCatalogs int       `json:"clusterCatalogs"`
	Images          []Image   `json:"images"`   // those that fail to pull first
	Catalogs        []Catalog `json:"catalogs"` // those that are not ready
	Extra           []string  `json:"extra"`    // what to add to images.extra
}

// Image is one that fails to pull, or is named outside the mirror.
type Image struct {
	Image    string   `json:"image"`
	Pods     []string `json:"pods"`
	Failing  bool     `json:"failing"`
	Message  string   `json:"message,omitempty"`  // the kubelet's
	Mirrored string   `json:"mirrored,omitempty"` // its name in the mirror
	Why      string   `json:"why"`
	Next     string   `json:"next"`

	catalog metadata // the CatalogSource whose image it is
	unpacks bool     // OLM runs it to unpack bundles
}

type doctor struct {
	Diagnosis
	config    *config.Config
	mapping   cluster.Mapping
	published map[ref.Image]bool   // by their names in the mirror
	upstreams map[string]ref.Image // by path in the mirror
	caches    []ref.Prefix         // those that bundles name
}

// Diagnose judges by the publication's lock, and makes no request.
func Diagnose(objects *Objects, pub *model.Publication, c *config.Config) Diagnosis {
	d := &doctor{config: c, mapping: cluster.NewMapping(pub, c), published: publishedNames(pub, c), upstreams: map[string]ref.Image{},
		Diagnosis: Diagnosis{Pods: len(objects.pods), CatalogSources: len(objects.catalogs), ClusterCatalogs: len(objects.clusterCatalogs),
			Images: []Image{}, Catalogs: []Catalog{}, Extra: []string{}}}
	for r := range pub.References() {
		if !r.IsCached() {
			d.upstreams[r.Path] = r.Upstream
		} else if !slices.Contains(d.caches, r.Cache) {
			d.caches = append(d.caches, r.Cache)
		}
	}
	images := imagesOf(objects)
	for _, name := range slices.Sorted(maps.Keys(images)) {
		d.addImage(images[name])
	}
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(d.Images, func(a, b Image) int { return rank[a.Failing] - rank[b.Failing] })
	for _, catalog := range objects.catalogs {
		d.addCatalogSource(catalog)
	}
	for _, catalog := range objects.clusterCatalogs {
		d.addClusterCatalog(catalog)
	}
	slices.Sort(d.Extra)
	d.Extra = slices.Compact(d.Extra)
	return d.Diagnosis
}

func publishedNames(pub *model.Publication, c *config.Config) map[ref.Image]bool {
	mirror, names := c.Layout().PullAs, map[ref.Image]bool{c.PulledCatalog(): true}
	for _, image := range pub.Contents() {
		for _, digest := range image.Digests() {
			names[mirror.Join(image.Path).At(digest)] = true
		}
	}
	for key, digest := range pub.Tags {
		path, tag, _ := strings.Cut(key, ":")
		names[mirror.Join(path).Tagged(tag)], names[mirror.Join(path).At(digest)] = true, true
	}
	return names
}

// imagesOf groups the pods by image. An image that fails lists only the pods in which it does.
func imagesOf(objects *Objects) map[string]*Image {
	images := map[string]*Image{}
	use := func(name string, p pod, failure waiting) *Image {
		image, fails := cmp.Or(images[name], &Image{Image: name}), failure.Reason != ""
		images[name] = image
		if fails && !image.Failing {
			image.Failing, image.Pods = true, nil
		}
		if fails == image.Failing {
			image.Pods = append(image.Pods, p.Metadata.String())
		}
		if message := logging.Redact(cmp.Or(failure.Message, failure.Reason)); len(message) > len(image.Message) { // a back-off may not repeat the cause
			image.Message = message
		}
		return image
	}
	for _, p := range objects.pods {
		failures := p.pullFailures()
		for _, c := range p.containers() {
			use(c.Image, p, failures[c.Name])
			for _, name := range c.unpackImages() {
				use(name, p, waiting{}).unpacks = true
			}
		}
	}
	for _, catalog := range objects.catalogs {
		if image := images[catalog.Spec.Image]; image != nil {
			image.catalog = catalog.Metadata
		}
	}
	for _, image := range images {
		slices.Sort(image.Pods)
		image.Pods = slices.Compact(image.Pods)
	}
	return images
}

func (d *doctor) addImage(image *Image) {
	name, err := ref.Parse(image.Image)
	mirror := d.config.Layout().PullAs
	isBelow := func(prefix ref.Prefix) bool { return strings.HasPrefix(name.Name(), prefix.String()+"/") }
	// The two may share a host, and either may lie below the other.
	isCached := slices.ContainsFunc(d.caches, func(cache ref.Prefix) bool {
		return isBelow(cache) && (!isBelow(mirror) || cache.Depth() > mirror.Depth())
	})
	switch isOutside := name.Host != mirror.Host && !isCached; {
	case err != nil:
		image.Why, image.Next = "it is not a valid image reference", "correct it in the resource that the pod comes from"
	case isOutside:
		d.explainOutside(image, name)
	case image.Failing && isCached:
		d.explainCacheFailure(image, name)
	case image.Failing:
		d.explainFailure(image, name)
	default:
		return
	}
	d.Images = append(d.Images, *image)
}

const redirect = "the nodes' mirror rules (recatalog node-config) or the admission policy"

func (d *doctor) explainOutside(image *Image, name ref.Image) {
	mirrored, isMirrored := d.mapping.Find(name, d.config.Layout().PullAs)
	switch {
	case image.catalog != metadata{}:
		image.Why, image.Next = "it is the image of the CatalogSource "+image.catalog.String(), removeCatalog(image.catalog)
	case isMirrored:
		image.Mirrored = mirrored.String()
		image.Why, image.Next = "it is mirrored as "+image.Mirrored, "use that name, or redirect it with "+redirect
		if !image.Failing {
			image.Next = "unless a node rule already redirects it, " + image.Next
		}
	case image.unpacks:
		d.Extra = append(d.Extra, name.String())
		image.Why = "OLM runs it to unpack each bundle, and the published catalog does not have it"
		image.Next = "add it to images.extra and run again, then give catalog-operator its new name or redirect it with " + redirect
	default:
		image.Why, image.Next = "the published catalog does not have it", "add it to images.extra and run again, then redirect it with "+redirect
		if image.Failing {
			d.Extra = append(d.Extra, name.String())
		} else {
			image.Next = "if a node with no internet must pull it, " + image.Next
		}
	}
}

// What the kubelet says for each cause.
var (
	certificateWords = []string{"x509", "certificate"}
	deniedWords      = []string{"unauthorized", "authentication required", "no basic auth", "authorization failed", "denied", "403 forbidden"}
	notFoundWords    = []string{"not found", "manifest unknown", "blob unknown"}
)

func (i *Image) says(name ref.Image, words []string) bool {
	message := strings.ToLower(strings.ReplaceAll(i.Message, name.Name(), "")) // the name itself may hold any word
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) })
}

// explainCacheFailure is for an image in a repository manager, which fetches what it lacks.
func (d *doctor) explainCacheFailure(image *Image, name ref.Image) {
	switch {
	case image.says(name, certificateWords):
		image.Why, image.Next = "the node does not accept the cache's certificate", "add the CA of "+name.Host+" to the nodes"
	case image.says(name, deniedWords):
		image.Why = "the cache refused the pod's credentials, or it has none"
		image.Next = fmt.Sprintf("put credentials for %s into the pull secret %s in the pod's namespace, and name it in the pod or its ServiceAccount",
			name.Host, cmp.Or(d.config.Cluster.PullSecret, "for the mirror"))
	case image.says(name, notFoundWords):
		image.Why, image.Next = "the cache does not serve it", "check that the cache can reach upstream, and that upstream still has it; recatalog verify lists all that the cache has lost"
	default:
		image.Why, image.Next = "it is in the cache, and the kubelet's message does not show the cause", "run recatalog verify, and check that the node reaches "+name.Host
	}
}

// explainFailure is for an image on the mirror's host.
func (d *doctor) explainFailure(image *Image, name ref.Image) {
	path, isOurs := strings.CutPrefix(name.Name(), d.config.Layout().PullAs.String()+"/")
	isPublished := d.published[name.Exact()]
	switch {
	case image.says(name, certificateWords):
		image.Why, image.Next = "the node does not accept the mirror's certificate", "add the mirror's CA to the nodes"
	case image.says(name, deniedWords) && (isPublished || !isOurs):
		image.Why = "the mirror refused the pod's credentials, or it has none"
		image.Next = fmt.Sprintf("create the pull secret %s in the pod's namespace, and name it in the pod or its ServiceAccount", cmp.Or(d.config.Cluster.PullSecret, "for the mirror"))
	case isOurs && !isPublished:
		image.Why, image.Next = "the published catalog does not have it", "add its upstream name to images.extra, and run again"
		if upstream, ok := d.upstreamOf(path, name); ok {
			d.Extra = append(d.Extra, upstream.String())
			image.Next = "add " + upstream.String() + " to images.extra, and run again"
		}
	case isPublished && image.says(name, notFoundWords):
		image.Why, image.Next = "it was published, but the mirror no longer serves it", "run recatalog run --refresh, which repairs what the mirror has lost"
	case isPublished:
		image.Why, image.Next = "it was published, and the kubelet's message does not show the cause", "run recatalog verify, and check that the node reaches the mirror; kubectl describe pod has its events"
	default:
		image.Why, image.Next = "it is on the mirror's host, but outside "+d.config.Layout().PullAs.String(), "check the name, and that the node reaches that registry"
	}
}

// upstreamOf undoes the mirror's layout, as for a tag that an operator has added to a mirrored repository.
func (d *doctor) upstreamOf(path string, name ref.Image) (ref.Image, bool) {
	upstream, ok := d.upstreams[path]
	if layout := d.config.Layout(); !ok && layout.MaxDepth == 0 {
		upstream, _ = ref.Parse(path)
		ok = layout.ImagePath(upstream) == path
	}
	upstream.Tag, upstream.Digest = name.Tag, name.Digest
	return upstream, ok
}
