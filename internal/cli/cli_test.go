package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func run(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, log bytes.Buffer
	code = Run(t.Context(), args, Env{Getenv: func(string) string { return "" }, Stdout: &out, Stderr: &log})
	return code, out.String(), log.String()
}

func TestUsageErrorsAreLoggedInTheFormatAskedFor(t *testing.T) {
	for want, args := range map[string]string{
		"unknown flag: --nope":                "run --nope --log-format json",
		`unknown command "rnu"`:               "rnu --log-format=JSON",
		"must be one of error, warn, info":    "run --log-level loud --log-format json",
		"write I/N":                           "--log-format json copy --shard 3/2",
		"config file absent.yaml not found":   "check --refresh --log-format json -c absent.yaml",
		`required flag(s) "template" not set`: "trigger --log-format json",
	} {
		code, _, stderr := run(t, strings.Fields(args)...)
		var record struct {
			Time       time.Time
			Level, Msg string
		}
		err := json.Unmarshal([]byte(stderr), &record)
		if code != exitUsage || err != nil || record.Time.IsZero() || record.Level != "ERROR" || !strings.Contains(record.Msg, want) {
			t.Errorf("%s: exit %d, and %s", args, code, stderr)
		}
	}
}

func TestFailuresGoToStdoutTooForJSONOutput(t *testing.T) {
	code, stdout, stderr := run(t, "copy", "-o", "json", "--from", "quay.io/a/b:1", "--to", "mirror.example.com/olm", "--unsigned", "-w", t.TempDir())
	var output struct {
		Failures []struct{ Cause, Next string }
	}
	if err := json.Unmarshal([]byte(stdout), &output); err != nil || len(output.Failures) != 1 {
		t.Fatalf("%v in %s", err, stdout)
	}
	failure := output.Failures[0]
	if code != exitFailed || failure.Next != "run recatalog discover first, on this workspace" || stderr != "error: "+failure.Cause+"; "+failure.Next+"\n" {
		t.Errorf("exit %d, %+v, and %s", code, failure, stderr)
	}
}

func TestMistypedWorkspaceIsNotCreated(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "typo")
	for _, flags := range [][]string{{"--unsigned"}, {"--key", "absent.key"}} {
		code, _, _ := run(t, append([]string{"sign", "--to", "mirror.example.com/olm", "-w", dir}, flags...)...)
		if _, err := os.Stat(dir); code == exitOK || err == nil {
			t.Errorf("%s: exit %d, and Stat gave %v", flags, code, err)
		}
	}
}

func TestParseRunsNothing(t *testing.T) {
	config := filepath.Join(t.TempDir(), "recatalog.yaml")
	if err := Parse([]string{"init", "--config", config}); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(config); err == nil {
		t.Error("init ran")
	}
	if err := Parse([]string{"run", "--result", "nope=file"}); err == nil {
		t.Error("an unknown result was accepted")
	}
}
