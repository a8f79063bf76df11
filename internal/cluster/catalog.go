package cluster

import (
	"cmp"
	"fmt"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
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
	} `yaml:"updateStrategy"`
}

func catalogSource(pub *model.Publication, c *config.Config) file {
	name := catalogName(c)
	spec := catalogSourceSpec{SourceType: "grpc", Image: c.PulledCatalog().String(), DisplayName: name}
	spec.Pod.Security = "restricted"
	spec.Update.Poll.Interval = fmt.Sprintf("%dm", pollMinutes)
	if pub.Catalog.DataOnly {
		spec.Pod.Extract.CatalogDir = cmp.Or(pub.Catalog.ConfigsDir, "/configs")
		spec.Pod.Extract.CacheDir = pub.Catalog.CacheDir
	}
	f := file{kind: CatalogSource}
	if secret := c.Cluster.PullSecret; secret != "" {
		spec.Secrets = []string{secret}
		f.notes = []string{fmt.Sprintf("Needs the Secret %s in the namespace %s.", secret, c.Cluster.Namespace)}
	}
	f.objects = []object{{"operators.coreos.com/v1alpha1", "CatalogSource", metadata{Name: name, Namespace: c.Cluster.Namespace}, spec}}
	return f
}

type clusterCatalogSpec struct {
	Source struct {
		Type  string `yaml:"type"`
		Image struct {
			Ref         string `yaml:"ref"`
			PollMinutes int    `yaml:"pollIntervalMinutes"`
		} `yaml:"image"`
	} `yaml:"source"`
}

func clusterCatalog(c *config.Config) file {
	var spec clusterCatalogSpec
	spec.Source.Type = "Image"
	spec.Source.Image.Ref = c.PulledCatalog().String()
	spec.Source.Image.PollMinutes = pollMinutes
	return file{
		kind:    ClusterCatalog,
		notes:   []string{"For OLM v1, whose controllers take credentials from --global-pull-secret and CAs from --pull-cas-dir."},
		objects: []object{{"olm.operatorframework.io/v1", "ClusterCatalog", metadata{Name: catalogName(c)}, spec}},
	}
}
