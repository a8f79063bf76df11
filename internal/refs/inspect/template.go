package inspect

import (
	"regexp"
	"strings"
)

// variables is what the templates of one chart or role can name. It is not safe for concurrent use.
type variables struct {
	values   map[string]string // by dotted path
	env      map[string]string
	rendered map[string]string
}

func newVariables(env map[string]string) *variables {
	return &variables{values: map[string]string{}, env: env, rendered: map[string]string{}}
}

var (
	action    = regexp.MustCompile(`\{\{[^{}]{0,500}\}\}|\{%[^{}]{0,500}%\}`)
	control   = regexp.MustCompile(`^((if|else|end|range|with|define)\b|/\*|\$\w+ *:?=)`)
	operand   = regexp.MustCompile(`lookup\( *["'](?:ansible\.builtin\.)?env["'] *, *["'](\w+)["'] *\)|"[^"]*"|'[^']*'|[\w.$]+|[^\s|(),]`)
	emptyLine = regexp.MustCompile(`(?m)^[ \t]*(,|` + gap + `)+[ \t]*\r?\n`)
)

// render fills in a Go or Jinja template, as far as it only names variables and their defaults. Nothing is evaluated.
// A branch becomes a comma, so that the names in all its arms are found.
func (v *variables) render(text string) string {
	if !strings.Contains(text, "{{") && !strings.Contains(text, "{%") {
		return text
	}
	room := maxText
	return emptyLine.ReplaceAllString(action.ReplaceAllStringFunc(text, func(match string) string {
		expression := strings.Trim(match[2:len(match)-2], "-+ \t\r\n")
		if match[1] == '%' || control.MatchString(expression) {
			return ","
		}
		value := v.evaluate(expression)
		room -= len(value)
		if value == "" || room < 0 {
			return gap
		}
		return value
	}), "")
}

// evaluate gives the first value that is set, as default and or do. It gives none if the expression does anything else.
func (v *variables) evaluate(expression string) string {
	var values []string
	words := operand.FindAllStringSubmatch(expression, -1)
	for _, word := range words {
		switch text := word[0]; {
		case word[1] != "":
			values = append(values, v.env[word[1]])
		case len(text) > 1 && (text[0] == '"' || text[0] == '\''):
			values = append(values, text[1:len(text)-1])
		case neutralWords[text]:
		case len(text) == 1 || otherWords[text] || strings.Contains(expression, text+"(") || strings.Contains(expression, "| "+text):
			return ""
		default:
			values = append(values, v.value(strings.TrimPrefix(text, "$")))
		}
	}
	if len(values) == 2 && words[0][0] == "default" { // Go's takes the fallback first
		values[0], values[1] = values[1], values[0]
	} else if len(values) > 1 && !strings.Contains(expression, "default") && !strings.Contains(expression, " or ") && !strings.Contains(expression, " d(") {
		return ""
	}
	for _, value := range values {
		if value != "" && isWord([]byte(value)) {
			return value
		}
	}
	return ""
}

var (
	neutralWords = map[string]bool{"default": true, "d": true, "or": true, "quote": true, "string": true, "toString": true, "trim": true, "true": true, "True": true}
	otherWords   = map[string]bool{"if": true, "include": true, "print": true, "printf": true, "template": true, "ternary": true, "tpl": true}
)

// value renders each variable once, so that variables which name each other cost no more than their text.
func (v *variables) value(name string) string {
	value, isKnown := v.rendered[name]
	if _, isSet := v.values[name]; isSet && !isKnown && len(v.rendered) < 10_000 {
		v.rendered[name] = ""
		value = v.render(v.values[name])
		v.rendered[name] = value
	}
	return value
}
