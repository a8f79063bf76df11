//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/fixtures"
	"github.com/recatalog/recatalog/internal/sandbox"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	// A line of output with one of these comes from the sandbox, and differs here.
	sandboxOutput = regexp.MustCompile(`…|sandbox\.example\.com|downloading|Manifest GETs`)
)

// testTutorial runs docs/tutorial.md with the mirror's name put in. Only docker login is left out.
func (e *testEnv) testTutorial(t *testing.T) {
	if !hasPublicNames() {
		t.Skip("E2E_PUBLIC_NAMES is not set")
	}
	e.putFixtures(t)
	must(t, "kubectl", "-n", "olm", "delete", "secret", "mirror-pull-secret")
	must(t, "kubectl", "-n", "olm", "delete", "catalogsource", "rebuilt")
	apply(t, e.stockCatalog)
	awaitList(t, e, collection("olm", "pods")+"?labelSelector=olm.catalogSource=operatorhubio-catalog", func(pods []corev1.Pod) bool {
		return len(pods) == 1 && cannotPull(pods[0])
	})

	home := t.TempDir()
	config := filepath.Join(home, "mirror", "recatalog.yaml")
	user := &terminal{dir: home, env: append(e.behindProxy(t), "GOBIN="+home, "PATH="+home+":"+os.Getenv("PATH"))}
	text := strings.NewReplacer("registry.example.com/olm", e.mirror+"/tutorial", "auth.json", e.path("config.json")).Replace(string(read(t, root+"/docs/tutorial.md")))
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		switch language, body := block[1], block[2]; language {
		case "yaml":
			check(t, os.WriteFile(config, append(read(t, config), body...), 0o600))
		case "sh":
			for line := range strings.Lines(body) {
				user.run(t, line)
			}
		case "console":
			if strings.Contains(body, "the config has changed") { // the prose asks for this
				check(t, os.WriteFile(config, []byte(strings.Replace(string(read(t, config)), "\n- name:", "\n- name: ledger-operator\n- name:", 1)), 0o600))
			}
			user.replay(t, body)
		default:
			t.Fatalf("the tutorial has a block of %s, which this test cannot run", language)
		}
	}

	installed := fromJSON[olm.ClusterServiceVersion](t, must(t, "kubectl", "-n", "operators", "get", "csv", "keysmith-operator.v0.5.0", "-o", "json"))
	if image := operatorImage(installed); installed.Status.Phase != olm.CSVPhaseSucceeded || !strings.HasPrefix(image, e.mirror+"/tutorial/") {
		t.Errorf("the operator is %s, with the image %s", installed.Status.Phase, image)
	}
}

// putFixtures serves the sandbox's operators under their public names, in place of OperatorHub.io's.
func (e *testEnv) putFixtures(t *testing.T) {
	t.Helper()
	program := e.program(t, nil)
	for _, name := range fixtures.Images() {
		image := program
		repository, _, _ := strings.Cut(name, ":")
		if contents := fixtures.Contents(repository); contents != nil {
			image = build(t, program, sandbox.ReadFiles(t, contents), programConfig)
		} else if repository == "docker.io/library/busybox" {
			image = build(t, empty.Image, sandbox.Files{"bin/mkdir": string(read(t, "/bin/busybox"))}, v1.Config{})
		}
		e.pushAs(t, distinct(image, name), name)
	}
	hub := *e
	hub.bundles = nil
	for _, bundle := range fixtures.Bundles() {
		hub.putBundle(t, sandbox.ReadFiles(t, bundle))
	}
	hub.putCatalog(t, "quay.io/operatorhubio/catalog:latest")
}

// terminal runs commands as a user types them, one after another.
type terminal struct {
	dir string
	env []string
}

func (u *terminal) run(t *testing.T, line string) string {
	t.Helper()
	if strings.HasPrefix(line, "docker login") { // DOCKER_CONFIG has the credentials
		return ""
	}
	dirFile := filepath.Join(t.TempDir(), "dir")
	command := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", line+"\npwd >"+dirFile)
	command.Dir, command.Env, command.Stdin = u.dir, u.env, strings.NewReader(keyPassword+"\n")
	isInClone := strings.HasPrefix(line, "go install")
	if isInClone {
		command.Dir = root
	}
	output, err := try(command)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	if !isInClone {
		u.dir = strings.TrimSpace(string(read(t, dirFile)))
	}
	return output
}

// replay runs each command of a console block, and looks for the output that follows it there.
func (u *terminal) replay(t *testing.T, block string) {
	t.Helper()
	var command, output string
	for line := range strings.Lines(block) {
		if typed, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			command, output = strings.TrimSpace(typed), u.run(t, typed)
		} else if !sandboxOutput.MatchString(line) {
			wantIn(t, "the output of "+command, output, strings.TrimSpace(line))
		}
	}
}
