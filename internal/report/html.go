package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// page is what page.html shows.
type page struct {
	*Report
	Policy string
	Style  template.CSS
	Script template.JS

	Answer, Changed string
	Concerns        []concern
	Failed          int // packages that were selected and are not published
	Moves           []*move
}

// move is what changed in one package.
type move struct {
	Package                 string
	Added, Rebuilt, Dropped []string
}

// rewrite is one spelling of a reference, before and after, with every place where it stands.
type rewrite struct {
	Before, After string
	Uses          []Use
}

// WriteHTML writes one page that loads nothing else. Only its own style and script can run in it.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"issues": issues, "draw": draw, "plural": english.Plural, "rewrites": rewrites, "standIn": standIn, "head": defaultHead,
		"join":  func(list []string) string { return strings.Join(list, ", ") },
		"first": func(n int, list []*issue) []*issue { return list[:min(n, len(list))] },
		"some":  some,
		"newestFirst": func(bundles []Bundle) []Bundle {
			bundles = slices.Clone(bundles)
			slices.Reverse(bundles)
			return bundles
		},
	}).Parse(strings.NewReplacer("\n", "", "\t", "").Replace(pageHTML)) // its indents would be a tenth of a big page
	if err != nil {
		return err
	}
	p := page{
		Report: r, Style: template.CSS(pageCSS), Script: template.JS(pageJS),
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'", hash(pageCSS), hash(pageJS)),
		Answer: r.answer(), Changed: r.changeSummary(), Concerns: r.concerns(), Moves: r.moves(),
	}
	for _, c := range p.Concerns {
		if c.Status == NotPublished {
			p.Failed++
		}
	}
	out := bufio.NewWriter(w)
	if err := t.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// moves is empty for a first publication, where it would only repeat the list of bundles.
func (r *Report) moves() []*move {
	if r.Changes.Previous == "" {
		return nil
	}
	var moves []*move
	byPackage := map[string]*move{}
	of := func(c BundleID) (*move, string) {
		if byPackage[c.Package] == nil {
			byPackage[c.Package] = &move{Package: c.Package}
			moves = append(moves, byPackage[c.Package])
		}
		return byPackage[c.Package], strings.TrimPrefix(c.Bundle, c.Package+".")
	}
	for _, c := range r.Changes.Added {
		m, bundle := of(c)
		m.Added = append(m.Added, bundle)
	}
	for _, c := range r.Changes.Rebuilt {
		m, bundle := of(c)
		m.Rebuilt = append(m.Rebuilt, bundle)
	}
	for _, c := range r.Changes.Dropped {
		m, bundle := of(c)
		m.Dropped = append(m.Dropped, bundle)
	}
	slices.SortFunc(moves, func(a, b *move) int { return strings.Compare(a.Package, b.Package) })
	return moves
}

// rewrites groups a reference's uses. After is empty where a use stayed as it was.
func rewrites(r Reference) []rewrite {
	if len(r.Uses) == 0 {
		return []rewrite{{Before: r.Before, After: r.After}}
	}
	var all []rewrite
	for _, use := range r.Uses {
		at := slices.IndexFunc(all, func(w rewrite) bool { return w.Before == use.Before && w.After == use.After })
		if at < 0 {
			at = len(all)
			all = append(all, rewrite{Before: use.Before, After: use.After})
		}
		all[at].Uses = append(all[at].Uses, use)
	}
	return all
}

// standIn is the image that was copied in place of the one named, if any.
func standIn(r Reference) string {
	named, _, _ := strings.Cut(r.Before, "@")
	if rest, ok := strings.CutPrefix(r.Fetched, named); ok && (rest == "" || rest[0] == ':' || rest[0] == '@') {
		return ""
	}
	return r.Fetched
}

// defaultHead is the version that a new cluster gets.
func defaultHead(p Package) string {
	for _, channel := range p.Channels {
		for _, b := range p.Bundles {
			if channel.Name == p.DefaultChannel && b.Name == channel.Head {
				return b.Version
			}
		}
	}
	return ""
}

// some lists the last few, which are the newest.
func some(list []string) string {
	const most = 3
	if len(list) <= most {
		return strings.Join(list, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(list[len(list)-most:], ", "), len(list)-most)
}
