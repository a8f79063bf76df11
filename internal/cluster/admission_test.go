package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const (
	mirror      = "mirror.corp.example:5000/olm/"
	nginx       = "nginx:1.27"
	nginxPinned = mirror + "docker.io/library/nginx:1.27@"
)

func sum(seed string) string { return ref.Digest([]byte(seed)) }

// mirrored is the reference that a run records for name, whose digest is the sum of seed.
func mirrored(t testing.TB, c *config.Config, name, seed string) model.Reference {
	t.Helper()
	source, err := ref.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	upstream := source
	upstream.Digest = sum(seed)
	return model.Reference{Source: source, Upstream: upstream, Path: c.Layout().ImagePath(source), Tag: source.ImpliedTag(), Digest: sum(seed)}
}

func publicationOf(references ...model.Reference) *model.Publication {
	pkg := operator("a", "", allNamespaces)
	pkg.Bundles[0].References = references
	return &model.Publication{Packages: []model.Package{pkg}}
}

func podSpec(images ...string) corev1.PodSpec {
	var spec corev1.PodSpec
	for n, image := range images {
		spec.Containers = append(spec.Containers, corev1.Container{Name: fmt.Sprint("c", n), Image: image})
	}
	return spec
}

func (s *apiServer) wantImages(t *testing.T, want map[string]string) {
	t.Helper()
	images := slices.Sorted(maps.Keys(want))
	pod := s.admit(t, &corev1.Pod{Spec: podSpec(images...)}, nil, "").(*corev1.Pod)
	for n, image := range images {
		if got := pod.Spec.Containers[n].Image; got != want[image] {
			t.Errorf("%s\n became %s\n not    %s", image, got, want[image])
		}
	}
	if diff := cmp.Diff(pod, s.admit(t, pod, nil, "")); diff != "" {
		t.Errorf("a second pass changes the pod: %s", diff)
	}
}

func TestEveryFormOfAMirroredNameIsPinned(t *testing.T) {
	c := testConfig()
	conflicting := mirrored(t, c, nginx, "newer nginx")
	conflicting.TagTaken = true
	filtered := mirrored(t, c, "quay.io/a/filtered:1", "unfiltered")
	filtered.Digest = sum("filtered")
	substituted := mirrored(t, c, "quay.io/brancz/proxy:v2", "proxy")
	substituted.Source = ref.Image{Host: "gcr.io", Path: "kubebuilder/proxy", Tag: "v1"}
	pub := publicationOf(mirrored(t, c, nginx, "nginx"), conflicting, filtered, substituted, mirrored(t, c, "percona/pxc", "pxc"),
		mirrored(t, c, "localhost:5000/app:1", "app"), mirrored(t, c, "quay.io/a/bare@"+sum("bare"), "bare"))
	pub.Extra = []model.Reference{mirrored(t, c, "registry.k8s.io/pause:3.10", "pause")}
	pub.Tags = map[string]string{"quay.io/a/dropped:0.1": sum("dropped"), "catalog:latest": sum("catalog")}

	want := map[string]string{
		"nginx@" + sum("newer nginx"):             nginxPinned + sum("newer nginx"),
		"nginx:stable@" + sum("nginx"):            mirror + "docker.io/library/nginx:stable@" + sum("nginx"),
		"percona/pxc":                             mirror + "docker.io/percona/pxc:latest@" + sum("pxc"),
		mirror + "docker.io/percona/pxc":          mirror + "docker.io/percona/pxc:latest@" + sum("pxc"),
		"localhost:5000/app:1":                    mirror + "localhost-5000/app:1@" + sum("app"),
		"quay.io/a/bare@" + sum("bare"):           mirror + "quay.io/a/bare@" + sum("bare"),
		"quay.io/a/filtered@" + sum("unfiltered"): mirror + "quay.io/a/filtered:1@" + sum("filtered"),
		"gcr.io/kubebuilder/proxy:v1":             mirror + "quay.io/brancz/proxy:v2@" + sum("proxy"),
		"quay.io/brancz/proxy:v2":                 mirror + "quay.io/brancz/proxy:v2@" + sum("proxy"),
		"Registry.K8s.io/pause:3.10":              mirror + "registry.k8s.io/pause:3.10@" + sum("pause"),
		"quay.io/a/dropped:0.1":                   mirror + "quay.io/a/dropped:0.1@" + sum("dropped"),
		"quay.io/a/dropped@" + sum("dropped"):     mirror + "quay.io/a/dropped:0.1@" + sum("dropped"),
	}
	for _, prefix := range []string{"", "library/", "docker.io/", "docker.io/library/", "index.docker.io/library/", "registry-1.docker.io/", "registry.hub.docker.com/library/"} {
		for _, suffix := range []string{":1.27", "@" + sum("nginx"), ":1.27@" + sum("nginx")} {
			want[prefix+"nginx"+suffix] = nginxPinned + sum("nginx")
		}
	}
	want[mirror+"docker.io/library/"+nginx] = nginxPinned + sum("nginx")
	for _, other := range []string{"nginx", "nginx:1.2", "nginx:1.27.1", "quay.io/nginx:1.27", "nginx:1.27@" + sum("unknown"), "quay.io/a/bare",
		nginxPinned + sum("newer nginx"), mirror + "catalog:latest", "", " ", ":", "@", "/", "a:/", "a.b/@c/d:e", "é:é/é:é", "'+x+'"} {
		want[other] = other
	}
	newAPIServer(t, policiesOf(t, pub, c)).wantImages(t, want)
}

func TestFlattenedPathsArePinned(t *testing.T) {
	c := testConfig()
	c.Destination.MaxDepth = 2
	r := mirrored(t, c, nginx, "nginx")
	pinned := r.Pinned(c.Layout().PullAs).String()
	newAPIServer(t, policiesOf(t, publicationOf(r), c)).wantImages(t, map[string]string{nginx: pinned, "nginx@" + r.Digest: pinned, mirror + r.Path + ":1.27": pinned})
}

func TestEmptyMappingChangesNothing(t *testing.T) {
	newAPIServer(t, policiesOf(t, &model.Publication{}, testConfig())).wantImages(t, map[string]string{nginx: nginx})
}

func workloads(image string) map[string]runtime.Object {
	spec := podSpec("other:1", image)
	spec.InitContainers = []corev1.Container{{Name: "init", Image: image}}
	template := corev1.PodTemplateSpec{Spec: spec}
	return map[string]runtime.Object{
		"Pod":         &corev1.Pod{Spec: spec},
		"Deployment":  &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: template}},
		"StatefulSet": &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Template: template}},
		"DaemonSet":   &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: template}},
		"ReplicaSet":  &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: template}},
		"Job":         &batchv1.Job{Spec: batchv1.JobSpec{Template: template}},
		"CronJob":     &batchv1.CronJob{Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: template}}}},
	}
}

func nginxServer(t *testing.T, admission config.Admission) *apiServer {
	t.Helper()
	c := testConfig()
	c.Packages = []config.Package{{Name: "a", Admission: admission}}
	return newAPIServer(t, policiesOf(t, publicationOf(mirrored(t, c, nginx, "nginx")), c))
}

func wantObject(t *testing.T, situation string, want, got runtime.Object) {
	t.Helper()
	want = want.DeepCopyObject()
	want.GetObjectKind().SetGroupVersionKind(got.GetObjectKind().GroupVersionKind())
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: %s", situation, diff)
	}
}

func ownedPod(image string, owners ...metav1.OwnerReference) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owners}, Spec: podSpec(image)}
}

var database = metav1.OwnerReference{APIVersion: "db.example.com/v1", Kind: "Cluster"}

func TestWhatAnOperatorCanCompareIsLeftAlone(t *testing.T) {
	s, pinned := nginxServer(t, ""), nginxPinned+sum("nginx")
	for kind, object := range workloads(nginx) {
		if kind != "Pod" {
			wantObject(t, kind, object, s.admit(t, object, nil, ""))
		}
	}
	for owner, want := range map[metav1.OwnerReference]string{
		{APIVersion: "apps/v1", Kind: "ReplicaSet"}: pinned, {APIVersion: "apps/v1", Kind: "StatefulSet"}: pinned, {APIVersion: "batch/v1", Kind: "Job"}: pinned,
		{APIVersion: "v1", Kind: "ReplicationController"}: pinned,
		database: nginx, {APIVersion: "apps.example.com/v1", Kind: "StatefulSet"}: nginx, {APIVersion: "v1", Kind: "Node"}: nginx,
	} {
		wantObject(t, "a pod of "+owner.APIVersion+" "+owner.Kind, ownedPod(want, owner), s.admit(t, ownedPod(nginx, owner), nil, ""))
	}
	wantObject(t, "an operator's pod, under workloads", ownedPod(pinned, database), nginxServer(t, config.AdmitWorkloads).admit(t, ownedPod(nginx, database), nil, ""))
}

func TestPerconasRecipeChangesOnlyItsOwnWorkloads(t *testing.T) {
	const percona, own = "percona-xtradb-cluster-operator", "percona/operator:1.17.0"
	for _, tc := range []struct {
		entry     config.Package
		isChanged bool
	}{{config.Package{}, true}, {config.Package{Name: percona, Admission: "pods"}, false}, {config.Package{Name: percona, Recipe: config.Recipe{NoRecipe: true}}, false}} {
		c := testConfig()
		c.Packages = []config.Package{tc.entry}
		shared, r := mirrored(t, c, nginx, "nginx"), mirrored(t, c, own, own)
		pub := publicationOf(shared)
		pub.Packages = append(pub.Packages, model.Package{Name: percona, Bundles: []*model.Bundle{{Version: "1.18.0", References: []model.Reference{shared, r}}}})
		s, want := newAPIServer(t, policiesOf(t, pub, c)), own
		if tc.isChanged {
			want = r.Pinned(c.Layout().PullAs).String()
		}
		wantObject(t, "its own image", workloads(want)["StatefulSet"], s.admit(t, workloads(own)["StatefulSet"], nil, ""))
		wantObject(t, "another operator's too", workloads(nginx)["StatefulSet"], s.admit(t, workloads(nginx)["StatefulSet"], nil, ""))
	}
}

func TestWorkloadsArePinnedOnlyWhereARequestSetsTheImage(t *testing.T) {
	s := nginxServer(t, config.AdmitWorkloads)
	pinned, stale := workloads(nginxPinned+sum("nginx")), workloads(nginxPinned+sum("before a refresh"))
	for kind, object := range workloads(nginx) {
		wantObject(t, kind+" created", pinned[kind], s.admit(t, object, nil, ""))
		wantObject(t, kind+" given a new image", pinned[kind], s.admit(t, object, workloads("nginx:1.26")[kind], ""))
		wantObject(t, kind+" applied again", pinned[kind], s.admit(t, object, pinned[kind], ""))
		wantObject(t, kind+" older than the policy", object, s.admit(t, object, object, ""))
		want := pinned[kind]
		if kind == "Job" {
			want = stale[kind]
		}
		wantObject(t, kind+" applied after its tag moved", want, s.admit(t, object, stale[kind], ""))
	}
}

func TestDeploymentKeepsRecognisingItsReplicaSet(t *testing.T) {
	set := workloads(nginx)["ReplicaSet"].(*appsv1.ReplicaSet)
	set.OwnerReferences = []metav1.OwnerReference{{Kind: "Deployment", Name: "old", Controller: new(true)}}
	wantObject(t, "owned", set, nginxServer(t, config.AdmitWorkloads).admit(t, set, nil, ""))
}

func TestOnlyTheNewEphemeralContainerIsPinned(t *testing.T) {
	debugged := func(images ...string) *corev1.Pod {
		pod := ownedPod(nginx, database)
		for n, image := range images {
			common := corev1.EphemeralContainerCommon{Name: fmt.Sprint("debug", n), Image: image}
			pod.Spec.EphemeralContainers = append(pod.Spec.EphemeralContainers, corev1.EphemeralContainer{EphemeralContainerCommon: common})
		}
		return pod
	}
	got := nginxServer(t, "").admit(t, debugged(nginx, nginx), debugged(nginx), "ephemeralcontainers")
	wantObject(t, "debugged", debugged(nginx, nginxPinned+sum("nginx")), got)
}

func TestBothAPIsBindThePolicyToNamespacesThatOptIn(t *testing.T) {
	const group, kind = "admissionregistration.k8s.io/", "MutatingAdmissionPolicy"
	c := testConfig()
	pub := publicationOf(mirrored(t, c, nginx, "nginx"))
	stable, beta := render(t, pub, c, Options{}, AdmissionPolicy)[0], render(t, pub, c, Options{AdmissionAPI: "v1beta1"}, AdmissionPolicy)[0]
	if strings.ReplaceAll(string(beta.YAML), group+"v1beta1", group+"v1") != string(stable.YAML) {
		t.Error("the two differ in more than their version")
	}
	policy := decode[admissionv1beta1.MutatingAdmissionPolicy](t, beta, group+"v1beta1", kind)[0]
	if decode[admissionv1beta1.MutatingAdmissionPolicyBinding](t, beta, group+"v1beta1", kind+"Binding")[0].Spec.PolicyName != policy.Name ||
		decode[admissionv1.MutatingAdmissionPolicyBinding](t, stable, group+"v1", kind+"Binding")[0].Spec.PolicyName != policy.Name {
		t.Error("the policy is not bound")
	}
	if got := metav1.FormatLabelSelector(policy.Spec.MatchConstraints.NamespaceSelector); got != "recatalog.io/rewrite-images=true" {
		t.Errorf("it selects %s", got)
	}
}

func TestCorruptLockCannotInjectCEL(t *testing.T) {
	c := testConfig()
	r := mirrored(t, c, nginx, "nginx")
	r.Tag = "1'+object.x+'"
	if _, err := Manifests(publicationOf(r), c, Options{}); err == nil || !strings.Contains(err.Error(), "--reset-lock") {
		t.Errorf("got %v", err)
	}
}

// fullCatalog has 20,000 images: a tenth in one repository, the rest ten to a repository.
func fullCatalog(t testing.TB, c *config.Config) []model.Reference {
	references := make([]model.Reference, 20_000)
	for n := range references {
		name := fmt.Sprintf("quay.io/organisation-%04d/example-operator:v1.%d.0", max(n/10, 199), n)
		references[n] = mirrored(t, c, name, name)
	}
	return references
}

func TestFullCatalogFitsTheClustersLimits(t *testing.T) {
	c := testConfig()
	references := fullCatalog(t, c)
	policies := policiesOf(t, publicationOf(references...), c)
	entries, names := 0, map[string]bool{}
	for _, policy := range policies {
		names[policy.Name] = true
		applied, err := json.Marshal(policy)
		if err != nil {
			t.Fatal(err)
		}
		if err := apivalidation.ValidateAnnotationsSize(map[string]string{corev1.LastAppliedConfigAnnotation: string(applied)}); err != nil {
			t.Errorf("%s: %v", policy.Name, err)
		}
		for _, v := range policy.Spec.Variables {
			if len(v.Expression) > 100_000 {
				t.Errorf("%s of %s is too long for CEL", v.Name, policy.Name)
			}
			entries += strings.Count(v.Expression, "@sha256:")
		}
	}
	if entries != 3*len(references) || len(names) != len(policies) {
		t.Errorf("%d entries in %d policies with %d names", entries, len(policies), len(names))
	}

	// Compiling every shard is slow, so use those at the end, where upstream names sort.
	want := map[string]string{}
	for _, r := range references[len(references)-1100:] {
		want[r.Source.String()] = r.Pinned(c.Layout().PullAs).String()
	}
	newAPIServer(t, policies[len(policies)-2:]).wantImages(t, want)
}

func BenchmarkAdmitWithFullCatalog(b *testing.B) {
	c := testConfig()
	references := fullCatalog(b, c)
	s := newAPIServer(b, policiesOf(b, publicationOf(references...), c))
	pod := &corev1.Pod{Spec: podSpec(references[0].Source.String(), nginx)}
	for b.Loop() {
		s.admit(b, pod, nil, "")
	}
	b.ReportMetric(float64(len(s.policies)), "policies")
}
