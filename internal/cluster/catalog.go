package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// pollMinutes is how often the cluster checks whether the catalog's tag has moved.
const pollMinutes = 10

type catalogSourceSpec struct {
	SourceType  string   `yaml:"sourceType"`
	Image       string   `yaml:"image"`
	DisplayName string   `yaml:"displayName"`
	Secrets     []string `yaml:"secrets,omitempty"`
	Pod         struct {
		Security string `yaml:"securityContextConfig"`
		Extract  struct {
			CatalogDir string `yaml:"catalogDir"`
			CacheDir   string `yaml:"cacheDir,omitempty"`
		} `yaml:"extractContent,omitempty"`
	} `yaml:"grpcPodConfig"`
	Update struct {
		Poll struct {
			Interval string `yaml:"interval"`
		} `yaml:"registryPoll"`
	} `yaml:"updateStrategy,omitempty"`
}

// DefaultCatalogSource is the one that comes with OLM, outside OpenShift.
const DefaultCatalogSource = "operatorhubio-catalog"

// DefaultCatalogsNote is for whoever applies the CatalogSource without DefaultCatalogs.
const DefaultCatalogsNote = "No Subscription resolves while the cluster has a catalog that it cannot reach. For those that come with OLM, first apply manifests --only default-catalogs."

type operatorHubSpec struct {
	DisableDefaults bool `yaml:"disableAllDefaultSources"`
}

// defaultCatalogs repoints OLM's CatalogSource, since applying a file cannot delete it. OpenShift would undo either.
func defaultCatalogs(image ref.Image, pub *model.Publication, c *config.Config) file {
	if isOpenShift(c) {
		return file{
			kind:    DefaultCatalogs,
			notes:   []string{"Turns off the catalogs that come with OpenShift, which a cluster with no internet cannot reach."},
			objects: []object{newObject("config.openshift.io/v1", "OperatorHub", metadata{Name: "cluster"}, operatorHubSpec{true})},
		}
	}
	f := catalogSource(DefaultCatalogSource, image, pub, c)
	f.kind = DefaultCatalogs
	if secret := c.Cluster.PullSecret; secret != "" {
		// OLM copies spec.secrets into a catalog's ServiceAccount only when it creates that, and sees none without this label.
		meta := metadata{Name: DefaultCatalogSource, Namespace: c.Cluster.Namespace, Labels: map[string]string{"olm.managed": "true"}}
		f.objects = slices.Insert(f.objects, 0, object{APIVersion: "v1", Kind: "ServiceAccount", Metadata: meta, PullSecrets: []metadata{{Name: secret}}})
	}
	f.notes = append([]string{"Points the catalog that comes with OLM at the mirror, since a cluster with no internet cannot reach its image."}, f.notes...)
	return f
}

func catalogSource(name string, image ref.Image, pub *model.Publication, c *config.Config) file {
	spec := catalogSourceSpec{SourceType: "grpc", Image: image.String(), DisplayName: name}
	spec.Pod.Security = "restricted"
	if image.Digest == "" {
		spec.Update.Poll.Interval = fmt.Sprintf("%dm", pollMinutes)
	}
	if pub.Catalog.DataOnly {
		spec.Pod.Extract.CatalogDir = cmp.Or(pub.Catalog.ConfigsDir, "/configs")
		spec.Pod.Extract.CacheDir = pub.Catalog.CacheDir
	}
	f := file{kind: CatalogSource}
	if secret := c.Cluster.PullSecret; secret != "" {
		spec.Secrets = []string{secret}
		f.notes = []string{fmt.Sprintf("Needs the Secret %s in the namespace %s.", secret, c.Cluster.Namespace)}
	}
	f.objects = []object{newObject("operators.coreos.com/v1alpha1", "CatalogSource", metadata{Name: name, Namespace: c.Cluster.Namespace}, spec)}
	return f
}

type clusterCatalogSpec struct {
	Source struct {
		Type  string `yaml:"type"`
		Image struct {
			Ref         string `yaml:"ref"`
			PollMinutes int    `yaml:"pollIntervalMinutes,omitempty"`
		} `yaml:"image"`
	} `yaml:"source"`
}

func clusterCatalog(image ref.Image, c *config.Config) file {
	var spec clusterCatalogSpec
	spec.Source.Type = "Image"
	spec.Source.Image.Ref = image.String()
	if image.Digest == "" { // OLM v1 refuses to poll a digest
		spec.Source.Image.PollMinutes = pollMinutes
	}
	return file{
		kind:    ClusterCatalog,
		notes:   []string{"For OLM v1, whose controllers take credentials from --global-pull-secret and CAs from --pull-cas-dir."},
		objects: []object{newObject("olm.operatorframework.io/v1", "ClusterCatalog", metadata{Name: catalogName(c)}, spec)},
	}
}
