package doctor_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recatalog/recatalog/internal/cluster/doctor"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const mirror = "mirror.corp.example/olm/"

var digest = ref.Digest([]byte("db"))

// diagnose compares objects with a publication of docker.io/library/db:1.
func diagnose(t *testing.T, objects ...string) doctor.Diagnosis {
	t.Helper()
	c := config.Defaults()
	c.Destination.Repository, c.Cluster.PullSecret = "mirror.corp.example/olm", "pull"
	source := ref.Image{Host: "docker.io", Path: "library/db", Tag: "1"}
	pub := &model.Publication{
		Extra:  []model.Reference{{Source: source, Upstream: source, Path: source.Name(), Tag: "1", Digest: digest}},
		Images: []model.Image{{Path: source.Name(), Digest: digest}}, Tags: map[string]string{source.String(): digest},
	}
	read, err := doctor.Read(strings.NewReader(list(objects...)))
	expect.NoError(t, err)
	return doctor.Diagnose(read, pub, c)
}

func list(objects ...string) string {
	return `{"kind": "List", "items": [` + strings.Join(objects, ",") + "]}"
}

// pod has one init container, which fails to pull if there is a message.
func pod(name, image, message string) string {
	state := `{"waiting": {"reason": "PodInitializing"}}`
	if message != "" {
		state = fmt.Sprintf(`{"waiting": {"reason": "ImagePullBackOff", "message": %q}}`, message)
	}
	return fmt.Sprintf(`{"kind": "Pod", "metadata": {"name": %q, "namespace": "data"}, "spec": {"initContainers": [{"name": "c", "image": %q}]},
		"status": {"initContainerStatuses": [{"name": "c", "image": "spelt/otherwise", "state": %s}]}}`, name, image, state)
}

func catalogSource(name, image, state string) string {
	return fmt.Sprintf(`{"kind": "CatalogSource", "metadata": {"name": %q, "namespace": "olm"}, "spec": {"image": %q},
		"status": {"connectionState": {"lastObservedState": %q}}}`, name, image, state)
}

func TestEachCauseHasItsFix(t *testing.T) {
	const db = mirror + "docker.io/library/db"
	for _, c := range []struct{ image, message, why, next, extra string }{
		{"db:1", "i/o timeout", "it is mirrored as " + db + ":1@" + digest, "use that name", ""},
		{"index.docker.io/library/db@" + digest, "", "it is mirrored as " + db + ":1@" + digest, "unless a node rule", ""},
		{"db:2", "i/o timeout", "does not have it", "add it to images.extra", "docker.io/library/db:2"},
		{"quay.io/other/app", "", "does not have it", "if a node with no internet", ""},
		{db + ":0.9", "401 Unauthorized", "does not have it", "add docker.io/library/db:0.9 to", "docker.io/library/db:0.9"},
		{mirror + "ghcr.io/a/b:1", "not found", "does not have it", "add ghcr.io/a/b:1 to", "ghcr.io/a/b:1"},
		{mirror + "bundles/app:1", "not found", "does not have it", "its upstream name", ""},
		{db + ":1", "pull access denied: no basic auth credentials", "refused the pod's credentials", "pull secret pull in", ""},
		{db + ":1@" + digest, "x509: certificate signed by unknown authority", "certificate", "CA", ""},
		{db + "@" + digest, "manifest unknown", "no longer serves", "--refresh", ""},
		{mirror + "catalog:latest", "Back-off pulling image", "does not show the cause", "recatalog verify", ""},
		{"mirror.corp.example/certificate/tool:1", `Back-off pulling image "mirror.corp.example/certificate/tool:1"`, "but outside", "check the name", ""},
		{db + "@sha256:1.17.0", "invalid reference format", "not a valid image reference", "correct it", ""},
	} {
		d := diagnose(t, pod("p", c.image, c.message), pod("healthy", mirror+"docker.io/library/healthy:1", ""))
		if len(d.Images) != 1 || d.Images[0].Image != c.image || d.Images[0].Failing != (c.message != "") {
			t.Fatalf("%s: got %+v", c.image, d.Images)
		}
		expect.Contains(t, d.Images[0].Why, c.why)
		expect.Contains(t, d.Images[0].Next, c.next)
		expect.Equal(t, strings.Join(d.Extra, " "), c.extra)
	}
}

func TestTextOfAStockCluster(t *testing.T) {
	const upstream = "quay.io/operatorhubio/catalog:latest"
	olm := `{"kind": "Pod", "metadata": {"name": "catalog-operator", "namespace": "olm"}, "spec": {"containers": [
		{"image": "` + mirror + `olm:1", "args": ["--opmImage=quay.io/o/opm:1", "--util-image", "` + mirror + `olm:1"]}]}}`
	d := diagnose(t, olm, `{"kind": "Service"}`, pod("hub", upstream, "Get \"https://cdn.example/a?token=secret\":\n timeout"), pod("cached", upstream, ""),
		catalogSource("hub", upstream, "TRANSIENT_FAILURE"), catalogSource("ours", mirror+"catalog:latest", "READY"))
	var text strings.Builder
	d.WriteText(&text)
	const remove = "if the cluster cannot reach it, delete it: kubectl -n olm delete catalogsource hub"
	expect.Equal(t, text.String(), `Read 3 pods and 2 CatalogSources.

CatalogSources that OLM cannot reach:
  olm/hub (TRANSIENT_FAILURE): `+upstream+`
    fix: while OLM cannot reach a CatalogSource in its global namespace, no Subscription resolves; `+remove+`

Images that fail to pull:
  `+upstream+`
    pods: data/hub
    kubelet: Get "https://cdn.example/a": timeout
    why: it is the image of the CatalogSource olm/hub
    fix: `+remove+`

Images that are named outside the mirror, and are not failing now:
  quay.io/o/opm:1
    pods: olm/catalog-operator
    why: OLM runs it to unpack each bundle, and the published catalog does not have it
    fix: add it to images.extra and run again, then give catalog-operator its new name or redirect it with the nodes' mirror rules (recatalog node-config) or the admission policy

Add to the config:

images:
  extra:
  - "quay.io/o/opm:1"
`)
}

func TestHealthyClusterGivesEmptyLists(t *testing.T) {
	text, err := json.Marshal(diagnose(t, pod("p", mirror+"docker.io/library/db:1", "")))
	expect.NoError(t, err)
	expect.Equal(t, string(text), `{"pods":1,"catalogSources":0,"clusterCatalogs":0,"images":[],"catalogs":[],"extra":[]}`)
}

func TestReadTakesWhatPeopleSave(t *testing.T) {
	one := pod("p", "db:1", "")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list(one))
	expect.NoError(t, err)
	c := config.Defaults()
	c.Destination.Repository = "mirror.corp.example/olm"
	for _, text := range []string{one, utf16, "\ufeff" + list(one), list() + "\r\n" + list(one), `{"kind": "PodList", "items": [` + strings.Replace(one, `"kind": "Pod",`, "", 1) + "]}"} {
		objects, err := doctor.Read(strings.NewReader(text))
		expect.NoError(t, err)
		expect.Equal(t, doctor.Diagnose(objects, &model.Publication{}, c).Images[0].Pods, []string{"data/p"})
	}
	for text, want := range map[string]string{
		" \n": "it is empty", "kind: List\n": "cannot be read as JSON", list(one)[:60]: "unexpected EOF", "{}": "has no kind", "[1]": "not a list of Kubernetes objects",
		list(`{"kind": "Pod", "spec": {"containers": 1}}`): "not a list of Kubernetes objects", strings.Repeat("[", 20000): "max depth",
	} {
		_, err := doctor.Read(strings.NewReader(text))
		expect.Contains(t, fmt.Sprint(err), want)
	}
}

func TestImagesInTheCacheAreNotOutside(t *testing.T) {
	c := config.Defaults()
	c.Destination.Repository = "mirror.corp.example/olm"
	source, cache := ref.Image{Host: "docker.io", Path: "library/db", Tag: "1"}, ref.Prefix{Host: "mirror.corp.example", Path: "virtual"}
	pub := &model.Publication{Extra: []model.Reference{{Source: source, Upstream: source, Cache: cache, Path: source.Path, Tag: "1", Digest: digest}}}
	const db = "mirror.corp.example/virtual/library/db"
	objects, err := doctor.Read(strings.NewReader(list(pod("a", db+":1", ""), pod("b", db+":2", "manifest unknown"), pod("c", db+":3", "401 Unauthorized"), pod("d", "db:1", "timeout"))))
	expect.NoError(t, err)
	expect.Equal(t, model.Convert(doctor.Diagnose(objects, pub, c).Images, func(image doctor.Image) string { return image.Why }),
		[]string{"it is mirrored as " + db + ":1@" + digest, "the cache does not serve it", "the cache refused the pod's credentials, or it has none"})
}
