package report_test

import (
	"flag"
	"io"
	"os"
	"strconv"
	"testing"

	"github.com/recatalog/recatalog/internal/model"
)

var screenshot = flag.String("screenshot", "", "write a screenshot of the sample report to this file")

const shownPackages = `all(".package").map((p) => p.dataset.name)`

func TestPageInChromium(t *testing.T) {
	b := newBrowser(t)
	page := writePage(t, sample())
	run := func(name string, test func()) {
		t.Run(name, func(t *testing.T) {
			b.TB, b.pageErrors = t, nil
			b.open(page)
			test()
			if len(b.pageErrors) > 0 {
				t.Errorf("the browser logged errors: %s", b.pageErrors)
			}
		})
	}
	run("opens with the headline", func() {
		b.expect(`all("h1")[0].innerText`, "2 of 5 operators will work offline")
		b.expect(`all("section").map((s) => s.id)`, "attention,offline,changes,olm-v1,packages,catalog")
		b.expect(`all(".olm-v1-item").map((c) => c.dataset.package + ": " + c.querySelector(".kind").innerText)`, "karmada-operator: unsupported")
		b.expect(`all(".attention-item").map((c) => c.dataset.package)`, "vault-operator,ledger-operator,web-operator")
		b.expect(`all(".attention-item .kind").map((k) => k.innerText)`, "held,no upgrade path,could not check,redirect")
		b.expect(`all(".changes td").map((c) => c.innerText)`, "karmada-operator,v1.16.0,,v1.12.0,ledger-operator,v2.1.0,,")
	})
	run("a link opens the graph and the newest bundle", func() {
		b.act(`all(".chips a")[0].click()`)
		b.expect(`all(".graph g").map((g) => g.lastChild.textContent + ":" + g.classList[0])`,
			"1.12.0:removed,1.13.0:kept,1.14.0:undefined,1.14.1:undefined,1.15.0:undefined,1.16.0:head")
		b.expect(`all(".graph path").map((p) => p.textContent).join("; ")`, "1.13.0 replaces 1.12.0; 1.14.0 replaces 1.13.0; 1.14.1 replaces 1.14.0; "+
			"1.15.0 replaces 1.14.0; 1.15.0 skips 1.14.1; 1.16.0 replaces 1.15.0; 1.16.0 has the skipRange >=1.14.0 <1.16.0")
		b.expect(`all("del")[1].innerText`, "quay.example/team/karmada-operator:1.16.0")
		b.expect(`all("ins")[1].innerText`, sample().Packages[0].Bundles[4].References[0].Uses[0].After)
		b.expect(`all(".references code")[1].innerText`, "spec.relatedImages[0].image")
		if *screenshot != "" {
			b.call("Emulation.setDeviceMetricsOverride", params{"width": 1100, "height": 1700, "deviceScaleFactor": 1, "mobile": false})
			b.act(`scrollTo(0, 0)`)
			if err := os.WriteFile(*screenshot, b.call("Page.captureScreenshot", params{}).Data, 0o644); err != nil {
				b.Fatal(err)
			}
		}
	})
	run("search", func() {
		b.search("CRDS.tar.gz karmada")
		b.expect(shownPackages, "karmada-operator")
		b.expect(`all(".bundle summary code").map((c) => c.innerText)`, "karmada-operator.v1.16.0")
		b.search("private.example")
		b.expect(shownPackages, "ledger-operator")
		b.expect(`all(".graph .no-path text")[0].textContent`, "1.0.0")
		b.search("thead")
		b.expect(`all("output")[0].innerText`, "0 of 6 packages")
		b.search(" ")
		b.expect(shownPackages+".length", "6")
	})
	run("dark and narrow", func() {
		const background = `getComputedStyle(document.body).backgroundColor`
		light := b.eval(background)
		b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": "dark"}}})
		b.call("Emulation.setDeviceMetricsOverride", params{"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": false})
		b.act(`document.querySelectorAll("details").forEach((d) => d.open = true)`)
		b.expect(background+" === "+strconv.Quote(light), "false")
		b.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
	})
	run("without scripts", func() {
		b.call("Emulation.setScriptExecutionDisabled", params{"value": true})
		b.open(page)
		b.expect(`[all("input").length, document.querySelectorAll("ins").length]`, "0,23")
	})
}

func TestBundleTextStaysText(t *testing.T) {
	const markup = `</noscript></title></script>"'><img src="x.png" onerror="document.title='ran'"><script>document.title='ran'</script>&amp;+`
	p := operator(markup, markup)
	p.DefaultChannel, p.Channels[0].Name, p.Channels[0].Entries[0].SkipRange = markup, markup, markup
	bundle := p.Bundles[0]
	bundle.Reasons = []string{markup}
	bundle.References[0].Uses = []model.Use{{File: markup, Field: "only-here" + markup, Before: markup, After: markup}}
	bundle.Settings = []model.Setting{{By: markup, Kind: markup, Target: markup, Name: markup, Value: markup}}
	bundle.Findings = []model.Finding{{Kind: markup, File: markup, Field: markup, Value: markup + "!", Why: markup, Next: markup}}
	pub := publication(p)
	pub.Source.Catalog = markup
	pub.Findings = bundle.Findings
	pub.Changes = model.Changes{Previous: markup, Added: []model.BundleID{{Package: markup, Bundle: markup}}}

	b := newBrowser(t)
	b.open(writePage(t, pub))
	b.search("only-here" + markup)
	b.expect(`all("del")[1].textContent`, markup)
	b.expect(`[document.images.length, document.scripts.length, document.title === "ran"]`, "0,1,false")
	if len(b.pageErrors) > 0 {
		t.Errorf("the browser logged errors: %s", b.pageErrors)
	}
	// The policy would stop markup that escaping missed.
	b.act(`document.body.append(Object.assign(document.createElement("script"), {text: "document.title = 'ran'"}))`)
	b.expect(`document.title === "ran"`, "false")
}

func BenchmarkLargePage(b *testing.B) {
	pub := large()
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			if err := newReport(pub).WriteHTML(io.Discard); err != nil {
				b.Fatal(err)
			}
		}
	})
	page := writePage(b, pub)
	tab := newBrowser(b)
	info, err := os.Stat(page)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("load", func(b *testing.B) {
		tab.TB = b
		for b.Loop() {
			tab.open(page)
			tab.act("0")
		}
		b.ReportMetric(float64(info.Size())/1e6, "MB")
	})
	b.Run("search", func(b *testing.B) {
		tab.TB = b
		tab.open(page)
		tab.search("operator") // this finishes the index
		for n := 100; b.Loop(); n = 100 + (n+1)%300 {
			tab.search(strconv.Itoa(n) + "-backup:1.7.0")
			tab.expect(shownPackages, "operator-"+strconv.Itoa(n))
		}
	})
}
