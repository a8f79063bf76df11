package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/recatalog/recatalog/internal/sandbox"
)

const crdSuffix = ".crd.yaml"

// bundleSize spreads packages evenly over a log-normal curve fitted to the
// community catalogs: a median of 100 KB, 7% above 1 MiB, and none above 6.8 MB.
func bundleSize(p, packages int) int {
	const median, sigma, largest = 100e3, 1.59, 6.8e6
	quantile := (float64(p) + 0.5) / float64(packages)
	return int(min(largest, median*math.Exp(sigma*math.Sqrt2*math.Erfinv(2*quantile-1))))
}

// padded gives an operator a description, samples and CRDs of about size bytes. No two seeds give the same file.
func padded(operator sandbox.Operator, size int, seed uint64) sandbox.Operator {
	const largestCSV, largestCRD = 60_000, 2_500_000
	text := newTextGenerator(seed)
	csv := min(size/4, largestCSV)
	var description, sample strings.Builder
	for description.Len() < csv/2 {
		description.WriteString(text.sentence() + "\n")
	}
	for sample.Len() < csv/2 {
		fmt.Fprintf(&sample, "    %q: %q,\n", text.field(), text.word())
	}
	operator.Description = description.String()
	operator.Annotations = map[string]string{
		"containerImage": operator.Image,
		"alm-examples":   fmt.Sprintf("[{\"apiVersion\": \"example.com/v1\", \"kind\": \"Thing0\", \"spec\": {\n%s    \"image\": %q}}]", &sample, operator.Related[0]),
	}
	operator.Extra = sandbox.Files{}
	for n, left := 0, size-csv; left > 0; n, left = n+1, left-largestCRD {
		operator.Extra[fmt.Sprint("manifests/thing", n, crdSuffix)] = text.crd(operator.Package+".example.com", n, min(left, largestCRD))
	}
	return operator
}

// textGenerator reuses a few sentences. Real CRDs repeat themselves too, which is how they fit OLM's limit once compressed.
type textGenerator struct {
	random           *rand.Rand
	words, sentences []string
	fields           int
}

func newTextGenerator(seed uint64) *textGenerator {
	g := &textGenerator{random: rand.New(rand.NewPCG(seed, 0)), words: strings.Fields(
		"affinity backup claim cluster container image label limit member node policy port probe replica request " +
			"resource schedule secret selector service storage timeout toleration volume of the for each when is")}
	for range 60 {
		words := make([]string, 14)
		for n := range words {
			words[n] = g.word()
		}
		g.sentences = append(g.sentences, strings.Join(words, " ")+".")
	}
	return g
}

func (g *textGenerator) word() string     { return g.words[g.random.IntN(len(g.words))] }
func (g *textGenerator) sentence() string { return g.sentences[g.random.IntN(len(g.sentences))] }

func (g *textGenerator) field() string {
	g.fields++
	return fmt.Sprint(g.word(), g.fields)
}

func (g *textGenerator) crd(group string, n, size int) string {
	var out strings.Builder
	fmt.Fprintf(&out, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: thing%[2]ds.%[1]s
spec:
  group: %[1]s
  names: {kind: Thing%[2]d, plural: thing%[2]ds}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
`, group, n)
	for out.Len() < size {
		g.schema(&out, strings.Repeat(" ", 10), 3)
	}
	return out.String()
}

// schema writes one property, with depth levels of properties below it.
func (g *textGenerator) schema(out *strings.Builder, indent string, depth int) {
	fmt.Fprintf(out, "%[1]s%[2]s:\n%[1]s  description: |-\n%[1]s    %[3]s\n%[1]s    %[4]s\n", indent, g.field(), g.sentence(), g.sentence())
	if depth == 0 {
		out.WriteString(indent + "  type: string\n")
		return
	}
	out.WriteString(indent + "  type: object\n" + indent + "  properties:\n")
	for range 2 {
		g.schema(out, indent+"    ", depth-1)
	}
}
