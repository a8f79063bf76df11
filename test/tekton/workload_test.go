package tekton_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/recatalog/recatalog/internal/cli"
)

// triggerTemplate has no params, so strict decoding fails if a payload is ever passed in.
type triggerTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ResourceTemplates []batchv1.Job `json:"resourcetemplates"`
	} `json:"spec"`
}

// eachPod visits the pods that are not Tekton's: the schedule, the poll, the webhook's Job and the file server.
func eachPod(t *testing.T, test func(*testing.T, corev1.PodSpec)) {
	t.Helper()
	visit := func(name string, pod corev1.PodTemplateSpec) { t.Run(name, func(t *testing.T) { test(t, pod.Spec) }) }
	for _, cron := range all[batchv1.CronJob](t, "CronJob") {
		visit(cron.Name, cron.Spec.JobTemplate.Spec.Template)
	}
	for _, deployment := range all[appsv1.Deployment](t, "Deployment") {
		visit(deployment.Name, deployment.Spec.Template)
	}
	for _, job := range all[triggerTemplate](t, "TriggerTemplate")[0].Spec.ResourceTemplates {
		visit(job.GenerateName, job.Spec.Template)
	}
}

// expandArgs substitutes the container's variables, as the kubelet does.
func expandArgs(container corev1.Container) []string {
	args := slices.Clone(container.Args)
	for n := range args {
		for _, variable := range container.Env {
			args[n] = strings.ReplaceAll(args[n], "$("+variable.Name+")", variable.Value)
		}
	}
	return args
}

// A variable can be changed by name, with kubectl set env or a patch; an argument only by its position.
func TestPodsTakeTheLogSettingsFromVariables(t *testing.T) {
	eachPod(t, func(t *testing.T, pod corev1.PodSpec) {
		container := pod.Containers[0]
		for arg, expanded := range map[string]string{"--log-level=$(LOG_LEVEL)": "--log-level=info", "--log-format=$(LOG_FORMAT)": "--log-format=text"} {
			if !slices.Contains(container.Args, arg) || !slices.Contains(expandArgs(container), expanded) {
				t.Errorf("want %s, expanding to %s; got %v with %v", arg, expanded, container.Args, container.Env)
			}
		}
	})
}

func TestBinaryAcceptsThePodsCommandLines(t *testing.T) {
	eachPod(t, func(t *testing.T, pod corev1.PodSpec) {
		container := pod.Containers[0]
		args := expandArgs(container)
		if err := cli.Parse(args); err != nil {
			t.Errorf("%v: %v", args, err)
		}
		for _, arg := range container.Args {
			_, file, _ := strings.Cut(arg, "=")
			mounted := func(m corev1.VolumeMount) bool { return m.MountPath == file || m.MountPath == path.Dir(file) }
			if path.IsAbs(file) && !slices.ContainsFunc(container.VolumeMounts, mounted) {
				t.Errorf("nothing is mounted for %s", arg)
			}
		}
	})
}

func TestPodsAreRestricted(t *testing.T) {
	accounts := all[corev1.ServiceAccount](t, "ServiceAccount")
	eachPod(t, func(t *testing.T, pod corev1.PodSpec) {
		for _, container := range pod.Containers {
			wantRestricted(t, container.SecurityContext)
			wantResources(t, container.Resources)
		}
		if !slices.ContainsFunc(accounts, func(a corev1.ServiceAccount) bool { return a.Name == pod.ServiceAccountName }) {
			t.Errorf("there is no ServiceAccount %q", pod.ServiceAccountName)
		}
	})
}

func TestCronJobsHaveATimeZoneAndSetOnlyThePipelinesParams(t *testing.T) {
	declared := pipeline(t).Spec.Params.GetNames()
	for _, cron := range all[batchv1.CronJob](t, "CronJob") {
		if cron.Spec.TimeZone == nil {
			t.Errorf("%s has no timeZone", cron.Name)
		}
		for _, arg := range cron.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Args {
			if param, isParam := strings.CutPrefix(arg, "--param="); isParam && !slices.Contains(declared, strings.Split(param, "=")[0]) {
				t.Errorf("%s: the Pipeline has no param for %s", cron.Name, arg)
			}
		}
	}
}

// Otherwise the poll would use another config than the run's, or a pod would mount the key or a disk.
func TestPodsMountOnlyTheRunsSettings(t *testing.T) {
	allowed := map[string]corev1.VolumeSource{
		"tmp": {EmptyDir: &corev1.EmptyDirVolumeSource{}},
		"run": {ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "recatalog-run"}}},
	}
	for _, workspace := range runTemplate(t).Spec.Workspaces {
		if workspace.Name != "data" && workspace.Name != "signing-key" {
			allowed[workspace.Name] = corev1.VolumeSource{ConfigMap: workspace.ConfigMap, Secret: workspace.Secret}
		}
	}
	eachPod(t, func(t *testing.T, pod corev1.PodSpec) {
		for _, volume := range pod.Volumes {
			if diff := cmp.Diff(allowed[volume.Name], volume.VolumeSource); diff != "" {
				t.Errorf("volume %s (-want +got):\n%s", volume.Name, diff)
			}
		}
	})
}

func TestRolesGrantNoSecretsAndNoWildcards(t *testing.T) {
	for _, role := range slices.Concat(all[rbacv1.Role](t, "Role"), all[rbacv1.Role](t, "ClusterRole")) {
		for _, rule := range role.Rules {
			if words := slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs); slices.Contains(words, "*") || slices.Contains(words, "secrets") {
				t.Errorf("%s %s grants %v", role.Kind, role.Name, words)
			}
		}
	}
}
