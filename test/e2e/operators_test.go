//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/cluster/doctor"
	"github.com/recatalog/recatalog/internal/model"
)

// operatorTest is the cluster with the real operators.
type operatorTest struct {
	*testEnv
	operators []*realOperator
}

// TestOperators holds the report's verdict on each real operator against what the cluster does.
func TestOperators(t *testing.T) {
	e := newTestEnv(t)
	if !hasPublicNames() || containerdHosts() == "" {
		t.Fatal("this test needs the cluster of `make e2e-operators`")
	}
	e = e.withConfig(t, "operators.yaml", map[string]string{"FILES": net.JoinHostPort(e.nodeAddress(t), "8080")})
	must(t, "go", "build", "-o", e.dir, "./standin")
	// Credentials alone, since the samples name no pull secret. It redirects nothing.
	e.writeHosts(t, e.mirror, fmt.Sprintf("[host.%q]\n", "https://"+e.mirror))
	o := &operatorTest{e, e.realOperators()}
	runSteps(t, []step{
		{name: "upstream has the images under their real names", run: o.each(o.putUpstream)},
		{name: "the catalog is rebuilt", run: o.rebuild},
		{name: "OLM installs from the generated manifests", run: func(step *testing.T) {
			o.serveFiles(t)
			o.install(step)
		}},
		{name: "with no policy and no node rules, each does as its verdict says", run: o.together(o.testVerdict)},
		{name: "Percona derives the init image of an earlier crVersion", run: o.testEarlierVersion},
		{name: "CloudNativePG is upgraded and keeps its data", run: o.testUpgrade},
		{name: "each runs with the admission policy", run: o.together(o.testPolicy)},
		{name: "those that need a redirect run with node rules", run: func(t *testing.T) {
			o.addNodeRules(t)
			o.together(o.testRules)(t)
		}},
		{name: "the bundles' other examples pull their images", run: func(t *testing.T) {
			o.addNodeRules(t)
			o.each(o.testOtherExamples)(t)
		}},
	})
	table := o.table()
	fmt.Print("\n", table, "\n")
	if !t.Failed() {
		wantIn(t, "docs/reference/operators.md", string(read(t, root+"/docs/reference/operators.md")), table)
	}
}

func (e *operatorTest) each(test func(*testing.T, *realOperator)) func(*testing.T) {
	return func(t *testing.T) {
		for _, o := range e.operators {
			t.Run(o.pkg, func(t *testing.T) { test(t, o) })
		}
	}
}

// together is for tests that mostly wait.
func (e *operatorTest) together(test func(*testing.T, *realOperator)) func(*testing.T) {
	return func(t *testing.T) {
		var all sync.WaitGroup
		for _, o := range e.operators {
			all.Go(func() { t.Run(o.pkg, func(t *testing.T) { test(t, o) }) })
		}
		all.Wait()
	}
}

func (e *operatorTest) putUpstream(t *testing.T, o *realOperator) { e.release(t, o, o.version, "") }

func (e *operatorTest) rebuild(t *testing.T) {
	e.putCatalog(t, e.upstream+"/catalog:latest")
	t.Log(e.recatalog(t, "run"))
	e.recatalog(t, "verify")
	packages := e.report(t)
	for _, o := range e.operators {
		o.verdict = packages[o.pkg].Offline
		for _, f := range packages[o.pkg].Findings {
			if f.NeedsAttention && f.Kind != model.NotRepointed {
				t.Logf("%s: %s %s: %s", o.pkg, f.Kind, f.Value, f.Why)
			}
		}
	}
}

// serveFiles lasts as long as t.
func (e *operatorTest) serveFiles(t *testing.T) {
	server := e.command(t, "serve")
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // t's context has killed it
}

func (e *operatorTest) install(t *testing.T) {
	apply(t, e.expand(t, "no-requests.yaml", nil))
	e.createPullSecret(t, "olm", "mirror-pull-secret")
	apply(t, e.recatalog(t, "manifests", "--only", "default-catalogs,catalogsource"))
	must(t, "kubectl", "-n", "olm", "wait", "catalogsources", "--all", "--for=jsonpath={.status.connectionState.lastObservedState}=READY", "--timeout="+timeout.String())
	// One at a time: a small machine would miss their probes if all started at once.
	e.each(func(t *testing.T, o *realOperator) {
		apply(t, e.recatalog(t, "manifests", "--only", "subscriptions", "--package", o.pkg))
		e.createPullSecret(t, o.pkg, "mirror-pull-secret")
		wantIn(t, "the operator's image", operatorImage(e.awaitInstalled(t, o.pkg, o.csv)), e.mirror+"/olm/")
	})(t)
}

func (e *operatorTest) testVerdict(t *testing.T, o *realOperator) {
	examples := e.examples(t, o)
	at := slices.IndexFunc(examples, func(example string) bool { return fromJSON[struct{ Kind string }](t, example).Kind == o.sample })
	if at < 0 {
		t.Fatalf("%s has no example of a %s", o.csv, o.sample)
	}
	apply(t, examples[at], "-n", o.pkg)
	var failing []corev1.Pod
	eventually(t, func() error {
		failing = slices.DeleteFunc(list[corev1.Pod](t, e.testEnv, collection(o.pkg, "pods")), func(pod corev1.Pod) bool { return !cannotPull(pod) })
		if len(failing) < o.pods && !o.areRunning(list[corev1.Pod](t, e.testEnv, o.operandsPath())) {
			return fmt.Errorf("the operands of %s neither run nor fail to pull", o.pkg)
		}
		return nil
	})
	if len(failing) == 0 {
		e.wantWorking(t, o, true)
		o.plain = "runs"
		if o.verdict != model.Ready {
			t.Errorf("it runs as it is, but its verdict is %s", o.verdict)
		}
		return
	}
	isOperand := func(pod string) bool { return strings.HasPrefix(pod, o.pkg+"/") }
	for _, image := range fromJSON[doctor.Diagnosis](t, e.doctor(t, "pods,catalogsources", "--output", "json")).Images {
		if image.Failing && slices.ContainsFunc(image.Pods, isOperand) && image.Mirrored != "" && o.missing == "" {
			o.missing, o.plain = image.Image, "cannot pull `"+image.Image+"`, which `doctor` names"
		}
	}
	if o.verdict != model.Redirect && o.verdict != model.Incomplete || o.missing == "" {
		t.Errorf("%s cannot pull, and its verdict is %s; doctor says:\n%s", failing[0].Name, o.verdict, e.doctor(t, "pods,catalogsources"))
	}
}

// testPolicy is for the ready ones too, since an operator that compares images would fight the policy.
func (e *operatorTest) testPolicy(t *testing.T, o *realOperator) {
	e.optIn(t, o.pkg, "jaegertracing/all-in-one:1.65.0")
	e.restartOperands(t, o)
	e.wantWorking(t, o, true)
	o.withPolicy = "runs"
}

func (e *operatorTest) testRules(t *testing.T, o *realOperator) {
	if o.missing == "" {
		return
	}
	must(t, "kubectl", "label", "namespace", o.pkg, "recatalog.io/rewrite-images-")
	eventually(t, func() error {
		image, err := kubectl(t, "", "-n", o.pkg, "run", "trial", "--image", o.missing, "--dry-run=server", "-o", "jsonpath={.spec.containers[0].image}")
		if err == nil && image != o.missing {
			return errors.New("the admission policy still applies")
		}
		return err
	})
	e.restartOperands(t, o)
	if pod := e.wantWorking(t, o, false); strings.HasPrefix(pod.Spec.Containers[0].Image, e.mirror) {
		t.Errorf("%s has the image %s, so it did not need the rules", pod.Name, pod.Spec.Containers[0].Image)
	}
	o.withRule = "runs"
}

func (e *operatorTest) operator(pkg string) *realOperator {
	return e.operators[slices.IndexFunc(e.operators, func(o *realOperator) bool { return o.pkg == pkg })]
}

// testEarlierVersion is the state of each Percona cluster after an upgrade of its operator.
func (e *operatorTest) testEarlierVersion(t *testing.T) {
	o := e.operator("percona-xtradb-cluster-operator")
	must(t, "kubectl", "-n", o.pkg, "patch", o.sample, "cluster1", "--type=merge", `-p={"spec": {"crVersion": "`+perconaBefore+`"}}`)
	want := e.mirror + "/olm/docker.io/percona/" + o.pkg + ":" + perconaBefore
	awaitList(t, e.testEnv, collection(o.pkg, "statefulsets"), func(sets []appsv1.StatefulSet) bool {
		return !slices.ContainsFunc(sets, func(s appsv1.StatefulSet) bool { return s.Spec.Template.Spec.InitContainers[0].Image != want })
	})
	e.restartOperands(t, o)
	if pod := e.wantWorking(t, o, true); pod.Spec.InitContainers[0].Image != want {
		t.Errorf("%s has the init image %s, want %s", pod.Name, pod.Spec.InitContainers[0].Image, want)
	}
}

// testOtherExamples asks only that their images can be pulled. A ready operator must name the mirror, so the node rules do not help it.
func (e *operatorTest) testOtherExamples(t *testing.T, o *realOperator) {
	must(t, "kubectl", "label", "namespace", o.pkg, "recatalog.io/rewrite-images-")
	for _, example := range e.examples(t, o) {
		if _, err := kubectl(t, example, "-n", o.pkg, "create", "-f", "-"); err != nil && !strings.Contains(err.Error(), "already exists") {
			t.Logf("an example is refused: %v", err)
		}
	}
	var pods []corev1.Pod
	for _, image := range o.otherImages {
		pods = awaitList(t, e.testEnv, collection(o.pkg, "pods"), func(pods []corev1.Pod) bool {
			return slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return hasPulled(pod, image) })
		})
	}
	e.wantPullable(t, pods, o.verdict == model.Ready)
}

// testUpgrade comes before the policy and the rules. The new operator replaces the database's pod, whose init container is the operator's image.
func (e *operatorTest) testUpgrade(t *testing.T) {
	o := e.operator("cloudnative-pg")
	database := awaitList(t, e.testEnv, o.operandsPath(), o.areRunning)[0]
	check(t, querySQL("create table kept as select 'before the upgrade' as note", "SELECT 1")(t, database))

	o.module = "cloudnative-pg-" + cnpgAfter
	e.release(t, o, cnpgAfter, o.csv)
	e.putCatalog(t, e.upstream+"/catalog:latest")
	t.Log(e.recatalog(t, "run"))
	if verdict := e.report(t)[o.pkg].Offline; verdict != o.verdict {
		t.Errorf("the verdict went from %s to %s", o.verdict, verdict)
	}
	pollEvery(t, "30s")
	image := operatorImage(e.awaitInstalled(t, o.pkg, o.csv))
	pollEvery(t, "1h")
	awaitList(t, e.testEnv, o.operandsPath(), func(pods []corev1.Pod) bool {
		return len(pods) == 1 && pods[0].UID != database.UID && strings.Contains(pods[0].Spec.InitContainers[0].Image, ":"+cnpgAfter)
	})
	wantIn(t, "the operator's image", image, ":"+cnpgAfter+"@")
	o.ask = querySQL("select note from kept", "before the upgrade")
	e.wantWorking(t, o, true)
	o.version += ", upgraded to " + cnpgAfter
}

func (e *operatorTest) table() string {
	lines := []string{"| Package | Version | Bundle | Verdict | With nothing added | With the admission policy | With node rules | Operand |", "|---|---|---|---|---|---|---|---|"}
	for _, o := range e.operators {
		unneeded := "not shown"
		if o.plain == "runs" {
			unneeded = "not needed"
		}
		lines = append(lines, fmt.Sprintf("| `%s` | %s | %s | `%s` | %s | %s | %s | %s |", o.pkg, o.version, o.bundle, o.verdict,
			cmp.Or(o.plain, "not shown"), cmp.Or(o.withPolicy, "not shown"), cmp.Or(o.withRule, unneeded), o.operand))
	}
	return strings.Join(lines, "\n") + "\n"
}
