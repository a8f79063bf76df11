package lock

import (
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

type inspection struct {
	Digest      string            `json:"digest"`
	Rules       int               `json:"rules"`
	Problem     string            `json:"problem,omitempty"`
	Entrypoint  []string          `json:"entrypoint,omitempty"`
	Cmd         []string          `json:"cmd,omitempty"`
	Programs    []string          `json:"programs,omitempty"`
	Declarative bool              `json:"declarative,omitempty"`
	Candidates  []candidate       `json:"candidates,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Linked      []string          `json:"linked,omitempty"`
	Versions    []string          `json:"versions,omitempty"`
	Patterns    []string          `json:"patterns,omitempty"`
}

type candidate struct {
	Form     string    `json:"form"`
	Image    ref.Image `json:"image,omitzero"`
	Text     string    `json:"text"`
	File     string    `json:"file"`
	Field    string    `json:"field,omitempty"`
	Weak     bool      `json:"weak,omitempty"`
	Pattern  string    `json:"pattern,omitempty"`
	Tags     []string  `json:"tags,omitempty"`
	Others   []string  `json:"others,omitempty"`
	Guessed  bool      `json:"guessed,omitempty"`
	Override string    `json:"override,omitempty"`
	Variable string    `json:"variable,omitempty"`
}

func encodeInspection(i model.Inspection) inspection {
	candidates := model.Convert(i.Candidates, func(c model.Candidate) candidate {
		return candidate{string(c.Form), c.Image, c.Text, c.File, c.Field, c.Weak, c.Pattern, c.Tags, c.Others, c.Guessed, c.Override, c.Variable}
	})
	return inspection{i.Digest, i.Rules, i.Problem, i.Entrypoint, i.Cmd, i.Programs, i.IsDeclarative, candidates, i.Env, i.Linked, i.Versions, i.Patterns}
}

func (i inspection) decode() model.Inspection {
	return model.Inspection{
		Digest: i.Digest, Rules: i.Rules, Problem: i.Problem, Entrypoint: i.Entrypoint, Cmd: i.Cmd, Programs: i.Programs, IsDeclarative: i.Declarative,
		Candidates: model.Convert(i.Candidates, candidate.decode), Env: i.Env, Linked: i.Linked, Versions: i.Versions, Patterns: i.Patterns,
	}
}

func (c candidate) decode() model.Candidate {
	return model.Candidate{
		Form: model.CandidateForm(c.Form), Image: c.Image, Text: c.Text, File: c.File, Field: c.Field, Weak: c.Weak,
		Pattern: c.Pattern, Tags: c.Tags, Others: c.Others, Guessed: c.Guessed, Override: c.Override, Variable: c.Variable,
	}
}
