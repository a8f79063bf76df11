package tekton_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"github.com/recatalog/recatalog/internal/cli"
)

func eachTask(t *testing.T, test func(*testing.T, tekton.Task)) {
	t.Helper()
	for name, task := range tasks(t) {
		t.Run(name, func(t *testing.T) { test(t, task) })
	}
}

func TestTektonAcceptsTheTasks(t *testing.T) {
	eachTask(t, func(t *testing.T, task tekton.Task) {
		if err := task.Validate(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestEachStepIsOneRestrictedCommand(t *testing.T) {
	eachTask(t, func(t *testing.T, task tekton.Task) {
		if first := task.Spec.Steps[0].Name; "recatalog-"+first != task.Name {
			t.Errorf("the first step is %s", first)
		}
		for _, step := range task.Spec.Steps {
			if step.Script != "" || !slices.Equal(step.Command, []string{"/recatalog"}) || step.Args[0] != step.Name {
				t.Errorf("the step runs %v %v, with script %q", step.Command, step.Args, step.Script)
			}
			wantRestricted(t, step.SecurityContext)
			wantResources(t, step.ComputeResources)
		}
	})
}

// variables gives what Tekton would substitute, with the optional workspaces bound or not.
func variables(task tekton.Task, bound bool) map[string]string {
	values := map[string]string{}
	for _, param := range task.Spec.Params {
		values["$(params."+param.Name+")"] = cmp.Or(param.Default, tekton.NewStructuredValues("given")).StringVal
	}
	for _, result := range task.Spec.Results {
		values["$(results."+result.Name+".path)"] = "/tekton/results/" + result.Name
	}
	for _, workspace := range task.Spec.Workspaces {
		path := workspace.GetMountPath()
		if workspace.Optional && !bound {
			path = ""
		}
		values["$(workspaces."+workspace.Name+".path)"] = path
	}
	return values
}

func TestBinaryAcceptsTheTasksCommandLines(t *testing.T) {
	eachTask(t, func(t *testing.T, task tekton.Task) {
		for n := range 2 * len(task.Spec.Steps) {
			args, bound := slices.Clone(task.Spec.Steps[n/2].Args), n%2 == 0
			for n := range args {
				for variable, value := range variables(task, bound) {
					args[n] = strings.ReplaceAll(args[n], variable, value)
				}
				if strings.Contains(args[n], "$(") {
					t.Errorf("%s uses a variable that the Task does not declare", args[n])
				}
			}
			if err := cli.Parse(args); err != nil {
				t.Errorf("%v: %v", args, err)
			}
		}
	})
}

func TestTaskUsesAllThatItDeclares(t *testing.T) {
	eachTask(t, func(t *testing.T, task tekton.Task) {
		step, err := yaml.Marshal(task.Spec.Steps)
		if err != nil {
			t.Fatal(err)
		}
		for variable := range variables(task, true) {
			if !strings.Contains(string(step), variable) {
				t.Errorf("the step never uses %s", variable)
			}
		}
		for _, result := range task.Spec.Results {
			if flag := fmt.Sprintf("--result=%s=$(results.%[1]s.path)", result.Name); !slices.Contains(task.Spec.Steps[0].Args, flag) {
				t.Errorf("the step lacks %s", flag)
			}
		}
	})
}

func TestReadmeMatchesItsTask(t *testing.T) {
	eachTask(t, func(t *testing.T, task tekton.Task) {
		var want, got []string
		for _, param := range task.Spec.Params {
			value := "required"
			if param.Default != nil {
				value = "`" + cmp.Or(param.Default.StringVal, `""`) + "`"
			}
			want = append(want, fmt.Sprintf("| `%s` | %s | %s |", param.Name, value, param.Description))
		}
		for _, workspace := range task.Spec.Workspaces {
			optional := map[bool]string{true: "yes", false: "no"}[workspace.Optional]
			want = append(want, fmt.Sprintf("| `%s` | %s | %s |", workspace.Name, optional, workspace.Description))
		}
		for _, result := range task.Spec.Results {
			want = append(want, fmt.Sprintf("| `%s` | %s |", result.Name, result.Description))
		}
		for line := range strings.Lines(read(t, root+"tasks/"+task.Name+"/README.md")) {
			if strings.HasPrefix(line, "| `") {
				got = append(got, strings.TrimSpace(line))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the README's rows should be:\n%s", strings.Join(want, "\n"))
		}
	})
}
