package commands

import (
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestHeldPackageIsReleasedOnceUpstreamHasItsImage(t *testing.T) {
	w := newWorld(t)
	app := w.Upstream.PutPackage("app", "1.0.0")[0]
	w.configure(unsigned + "onMissing: hold")
	w.offer(app)
	w.run().ok()
	w.offer(app, w.broken(sandbox.Operator{Package: "app", Version: "1.1.0", Replaces: "1.0.0"}))
	w.run().exits(3)

	w.run().exits(3)
	w.wroteNothing()
	expect.EqualFor(t, "an idle run's questions about the image", asked(w.Upstream.Stats(), "", "kube-rbac-proxy/manifests"), 1)
	expect.EqualFor(t, "its requests about the bundles", asked(w.Upstream.Stats(), "", "/app"), 0)
	w.command("check").ok("No change")

	w.Upstream.PutImage(deadImage, sandbox.Image{})
	w.command("check").ok("Changed", "upstream now has "+deadImage)
	w.run().ok("1 bundle added")
	expect.EqualFor(t, "bundles", w.bundleNames(), []string{"app.v1.1.0"})
	w.run().ok("The catalog has not changed")
	expect.EqualFor(t, "questions once it is released", asked(w.Upstream.Stats(), "", "kube-rbac-proxy"), 0)
}

func TestIdleRunAsksAboutAnUnconfirmedImageButNotAnAbsentOne(t *testing.T) {
	w := newWorld(t)
	const blocked, absent = "blocked.example.com/app/operand:1", "quay.io/app/absent:1"
	w.Upstream.PutImage(blocked, sandbox.Image{})
	w.offerOne(sandbox.Operator{Env: map[string]string{"OPERAND": blocked, "OTHER": absent}})
	w.Proxy.Deny("blocked.example.com")
	w.run().ok()
	expect.EqualFor(t, "not found", w.findings(model.NotFound), []string{absent})
	w.run().ok("The catalog has not changed")
	w.wroteNothing()
	expect.EqualFor(t, "questions about the absent image", asked(w.Upstream.Stats(), "", "/app/absent"), 0)

	w.Proxy.Deny()
	w.command("check").ok("upstream now has " + blocked)
	w.run().ok("1 rebuilt")
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "value: "+w.Mirror.Repository+"/"+blocked)
}
