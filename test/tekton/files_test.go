package tekton_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/config"
)

func TestDefaultBaseURLLeadsToTheFileServer(t *testing.T) {
	var alias corev1.Service
	if err := yaml.UnmarshalStrict([]byte(read(t, root+"pipelines/default-url/service.yaml")), &alias); err != nil {
		t.Fatal(err)
	}
	const domain = ".svc.cluster.local"
	if got, want := "http://"+alias.Name+"."+alias.Namespace+domain, config.Defaults().Files.BaseURL; got != want {
		t.Errorf("the Service is at %s, want %s", got, want)
	}
	// An ExternalName maps no ports, so the server's Service must have the URL's.
	namespace := all[corev1.Namespace](t, "Namespace")[0].Name
	if alias.Spec.Type != corev1.ServiceTypeExternalName || !slices.ContainsFunc(all[corev1.Service](t, "Service"), func(s corev1.Service) bool {
		return alias.Spec.ExternalName == s.Name+"."+namespace+domain && s.Spec.Ports[0].Port == 80
	}) {
		t.Errorf("%+v names no Service on port 80", alias.Spec)
	}
}
