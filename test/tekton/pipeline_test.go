package tekton_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/cli"
)

func TestTektonAcceptsThePipelineAndItsRun(t *testing.T) {
	p, run := pipeline(t), runTemplate(t)
	if err := p.Validate(t.Context()); err != nil {
		t.Error(err)
	}
	run.Name = run.GenerateName + "1"
	run.SetDefaults(t.Context())
	if err := run.Validate(t.Context()); err != nil {
		t.Error(err)
	}
}

// Tekton's own validation does not follow a taskRef.
func TestPipelineAgreesWithItsTasks(t *testing.T) {
	p, byName := pipeline(t), tasks(t)
	specs := map[string]tekton.TaskSpec{}
	var references []*tekton.ResultRef
	for _, use := range slices.Concat(p.Spec.Tasks, p.Spec.Finally) {
		task, ok := byName[use.TaskRef.Name]
		if !ok {
			t.Fatalf("%s: there is no Task %s", use.Name, use.TaskRef.Name)
		}
		specs[use.Name] = task.Spec
		references = append(references, tekton.PipelineTaskResultRefs(&use)...)

		given := use.Params.ExtractNames().Union(use.Matrix.GetAllParams().ExtractNames()).List()
		if declared := slices.Sorted(slices.Values(task.Spec.Params.GetNames())); !slices.Equal(given, declared) {
			t.Errorf("%s is given the params %v, and takes %v", use.Name, given, declared)
		}
		var bound, declared []string
		for _, workspace := range use.Workspaces {
			bound = append(bound, workspace.Name)
		}
		for _, workspace := range task.Spec.Workspaces {
			declared = append(declared, workspace.Name)
		}
		if !slices.Equal(bound, declared) {
			t.Errorf("%s is given the workspaces %v, and takes %v", use.Name, bound, declared)
		}
	}
	standAlone := []string{"manifests", "export", "import", "images", "promote"}
	if len(specs) != len(byName)-len(standAlone) {
		t.Errorf("the Pipeline uses %d of %d Tasks", len(specs), len(byName))
	}
	for _, result := range p.Spec.Results {
		expressions, _ := result.GetVarSubstitutionExpressions()
		references = append(references, tekton.NewResultRefs(expressions)...)
	}
	for _, reference := range references {
		if !slices.ContainsFunc(specs[reference.PipelineTask].Results, func(r tekton.TaskResult) bool { return r.Name == reference.Result }) {
			t.Errorf("%s has no result %s", reference.PipelineTask, reference.Result)
		}
	}
}

func TestParamsReachEveryCommandThatHasTheirFlag(t *testing.T) {
	p, byName := pipeline(t), tasks(t)
	for name, value := range map[string]string{"log-level": "info", "log-format": "text", "refresh": "false", "reset-lock": "false", "trust-lock": "", "resume": "false"} {
		variable := "$(params." + name + ")"
		hasDefault := func(s tekton.ParamSpec) bool {
			return s.Name == name && s.Default != nil && s.Default.StringVal == value
		}
		if !slices.ContainsFunc(p.Spec.Params, hasDefault) {
			t.Errorf("the Pipeline has no param %s with the default %s", name, value)
		}
		for _, use := range slices.Concat(p.Spec.Tasks, p.Spec.Finally) {
			task := byName[use.TaskRef.Name].Spec
			if !strings.HasPrefix(name, "log-") && cli.Parse([]string{task.Steps[0].Args[0], "--" + name + "=" + value}) != nil {
				continue
			}
			if !slices.ContainsFunc(use.Params, func(given tekton.Param) bool { return given.Name == name && given.Value.StringVal == variable }) {
				t.Errorf("%s is not given the Pipeline's %s", use.Name, name)
			}
			if !slices.ContainsFunc(task.Params, hasDefault) || !slices.Contains(task.Steps[0].Args, "--"+name+"="+variable) {
				t.Errorf("%s does not pass %s to its command, with the default %s", use.TaskRef.Name, name, value)
			}
		}
	}
}

func TestStagesRunInOrderAndOnlyOnAChange(t *testing.T) {
	order := []string{"check", "discover", "copy", "rewrite", "sign", "publish"}
	uses := slices.DeleteFunc(pipeline(t).Spec.Tasks, func(use tekton.PipelineTask) bool { return use.Name == "verify" })
	if len(uses) != len(order) {
		t.Fatalf("the Pipeline has %d tasks, want %v", len(uses), order)
	}
	for n, use := range uses[1:] {
		if use.Name != order[n+1] || !slices.Equal(use.RunAfter, order[n:n+1]) {
			t.Errorf("%s runs after %v; want %s after %s", use.Name, use.RunAfter, order[n+1], order[n])
		}
		for _, changed := range []string{"true", "false"} {
			guard := use.When.DeepCopy().ReplaceVariables(map[string]string{"tasks.check.results.changed": changed}, nil)
			if runs := guard.AllowsExecution(nil); runs != (changed == "true") {
				t.Errorf("%s: with changed=%s, runs=%t", use.Name, changed, runs)
			}
		}
	}
}

func TestEachCommandEndsBeforeTektonDeletesItsPod(t *testing.T) {
	for _, use := range pipeline(t).Spec.Tasks {
		n := slices.IndexFunc(use.Params, func(p tekton.Param) bool { return p.Name == "timeout" })
		if n < 0 {
			t.Fatalf("%s has no timeout of its own", use.Name)
		}
		own, err := time.ParseDuration(use.Params[n].Value.StringVal)
		if err != nil || own == 0 || use.Timeout.Duration-own < 5*time.Minute {
			t.Errorf("%s ends after %v (%v), and Tekton's timeout is %v", use.Name, own, err, use.Timeout.Duration)
		}
	}
}

func TestSitesRunIsTheShippedOne(t *testing.T) {
	var site tekton.PipelineRun
	if err := yaml.UnmarshalStrict([]byte(read(t, root+"overlays/site/run.yaml")), &site); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(runTemplate(t), site); diff != "" {
		t.Error(diff)
	}
}

func TestOnlySignSeesThePrivateKey(t *testing.T) {
	p := pipeline(t)
	for _, use := range slices.Concat(p.Spec.Tasks, p.Spec.Finally) {
		sees := slices.ContainsFunc(use.Workspaces, func(w tekton.WorkspacePipelineTaskBinding) bool {
			return w.Name == "signing-key" || w.Workspace == "signing-key"
		})
		if sees != (use.Name == "sign") {
			t.Errorf("%s: mounts the key: %t", use.Name, sees)
		}
	}
}

func TestRunAgreesWithThePipeline(t *testing.T) {
	p, run := pipeline(t), runTemplate(t)
	if run.Spec.PipelineRef.Name != p.Name {
		t.Errorf("the run names Pipeline %s, not %s", run.Spec.PipelineRef.Name, p.Name)
	}
	for _, param := range run.Spec.Params {
		if !slices.ContainsFunc(p.Spec.Params, func(s tekton.ParamSpec) bool { return s.Name == param.Name && s.Type == param.Value.Type }) {
			t.Errorf("the Pipeline has no %s param %s", param.Value.Type, param.Name)
		}
		for _, shard := range param.Value.ArrayVal {
			if err := cli.Parse([]string{"copy", "--shard=" + shard}); err != nil {
				t.Error(err)
			}
		}
	}
	if !slices.EqualFunc(run.Spec.Workspaces, p.Spec.Workspaces, func(b tekton.WorkspaceBinding, d tekton.PipelineWorkspaceDeclaration) bool {
		return b.Name == d.Name
	}) {
		t.Errorf("the run binds %v, and the Pipeline declares %v", run.Spec.Workspaces, p.Spec.Workspaces)
	}

	var total time.Duration
	for _, use := range p.Spec.Tasks {
		if use.Timeout == nil || use.Retries == 0 {
			t.Fatalf("%s needs a timeout and retries", use.Name)
		}
		total += use.Timeout.Duration
	}
	if allowed := run.Spec.Timeouts.Tasks.Duration; total > allowed {
		t.Errorf("one attempt at each task may take %v, but the run allows %v", total, allowed)
	}
}
