package cluster

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

// apiServer runs policies through the API server's own compiler, cost limits and patcher.
type apiServer struct {
	scheme    *runtime.Scheme
	policies  []admissionv1.MutatingAdmissionPolicy
	patchers  []patch.Patcher
	compilers []*plugincel.CompositedCompiler
}

func policiesOf(t testing.TB, pub *model.Publication, c *config.Config) []admissionv1.MutatingAdmissionPolicy {
	t.Helper()
	m := render(t, pub, c, Options{}, AdmissionPolicy)[0]
	return decode[admissionv1.MutatingAdmissionPolicy](t, m, "admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy")
}

func newAPIServer(t testing.TB, policies []admissionv1.MutatingAdmissionPolicy) *apiServer {
	t.Helper()
	s := &apiServer{scheme: runtime.NewScheme(), policies: policies}
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme)
	if err := builder.AddToScheme(s.scheme); err != nil {
		t.Fatal(err)
	}
	for _, policy := range policies {
		// Kubernetes 1.34 takes only new expressions that 1.33 could run.
		compiler, err := plugincel.NewCompositedCompiler(environment.MustBaseEnvSet(version.MajorMinor(1, 33)))
		if err != nil {
			t.Fatal(err)
		}
		options := plugincel.OptionalVariableDeclarations{HasAuthorizer: true}
		for _, v := range policy.Spec.Variables {
			if result := compiler.CompileAndStoreVariable(&validating.Variable{Name: v.Name, Expression: v.Expression}, options, environment.NewExpressions); result.Error != nil {
				t.Fatalf("%s: %v", v.Name, result.Error)
			}
		}
		s.compilers = append(s.compilers, compiler)
		options.HasPatchTypes = true
		condition := &patch.JSONPatchCondition{Expression: policy.Spec.Mutations[0].JSONPatch.Expression}
		s.patchers = append(s.patchers, patch.NewJSONPatcher(compiler.CompileMutatingEvaluator(condition, options, environment.NewExpressions)))
	}
	return s
}

// admit returns the object as it would be stored. With an old object, it is an update.
func (s *apiServer) admit(t testing.TB, object, old runtime.Object, subresource string) runtime.Object {
	t.Helper()
	kinds, _, err := s.scheme.ObjectKinds(object)
	if err != nil {
		t.Fatal(err)
	}
	kind, operation := kinds[0], admission.Create
	if old != nil {
		operation = admission.Update
	}
	resource := kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s")
	matches := func(r admissionv1.NamedRuleWithOperations) bool {
		return slices.Contains(r.APIGroups, kind.Group) && slices.Contains(r.APIVersions, kind.Version) &&
			slices.Contains(r.Operations, admissionv1.OperationType(operation)) &&
			slices.Contains(r.Resources, strings.TrimSuffix(resource.Resource+"/"+subresource, "/"))
	}
	object = object.DeepCopyObject()
	object.GetObjectKind().SetGroupVersionKind(kind)
	for n, patcher := range s.patchers {
		if !slices.ContainsFunc(s.policies[n].Spec.MatchConstraints.ResourceRules, matches) {
			continue
		}
		object, err = patcher.Patch(s.compilers[n].CreateContext(t.Context()), patch.Request{
			MatchedResource:  resource,
			ObjectInterfaces: admission.NewObjectInterfacesFromScheme(s.scheme),
			VersionedAttributes: &admission.VersionedAttributes{
				Attributes:    admission.NewAttributesRecord(object, old, kind, "team", "name", resource, subresource, operation, nil, false, nil),
				VersionedKind: kind, VersionedObject: object, VersionedOldObject: old,
			},
		}, celconfig.RuntimeCELCostBudget)
		if err != nil {
			t.Fatal(err)
		}
	}
	return object
}
