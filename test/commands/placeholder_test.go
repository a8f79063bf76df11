package commands

import (
	"testing"

	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestASecretInAFileURLIsRefusedWhereverItIsWritten(t *testing.T) {
	w := newWorld(t)
	for _, url := range []string{"https://files.example.com/a.tgz?private_token=" + sandbox.Secret, "https://me:" + sandbox.Secret + "@files.example.com/a.tgz"} {
		for _, entry := range []string{
			"files: [{url: '" + url + "'}]",
			"env: {RULES: '${file " + url + "}'}",
			"args: ['--rules=${file " + url + "}']",
			"args: ['--rules ${file " + url + "}']",
			"defaults: [{crd: things.example.com, field: spec.url, value: '${file " + url + "}'}]",
		} {
			w.configure(unsigned + "packages: [{name: app, " + entry + "}]")
			r := w.run().exits(2, "the URL holds credentials")
			lacks(t, r.stdout+r.stderr, sandbox.Secret)
		}
	}
	w.wroteNothing()
}
