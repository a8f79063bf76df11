package model

import "github.com/recatalog/recatalog/internal/oci/ref"

// Inspection is what one operator image holds. It depends on nothing else, so no later run need read that image.
type Inspection struct {
	Digest  string
	Rules   int    // the version of the inspection that made it
	Problem string // why it could not be read in full

	Entrypoint, Cmd []string // the names of the files in them
	Programs        []string // the names of the commands that are Go or Java, or that start such
	// IsDeclarative means that the operator is Helm charts or Ansible roles, whatever its command.
	IsDeclarative bool

	Candidates []Candidate
	Env        map[string]string // the variables that hold a Candidate
	Linked     []string          // what was set when it was built and could be a tag, and tags that start with a word
	Versions   []string          // the versions in its own code, highest first
	Patterns   []string          // that it makes tags with, such as %s-cluster, where it is not known for which repository
}

// CandidateForm says how much of an image's name a Candidate has.
type CandidateForm string

// The forms.
const (
	WholeName      CandidateForm = "whole"
	RepositoryName CandidateForm = "repository" // the operator adds the tag
	NamePart       CandidateForm = "part"       // a registry, or a name with a gap; it has no Image
)

// Candidate is a text in an image that may name another image, until upstream confirms it.
type Candidate struct {
	Form  CandidateForm
	Image ref.Image
	Text  string
	File  string
	Field string // a path in the file, or a function
	Weak  bool   // it could well be something else, so it counts only if upstream has it

	Pattern string   // of a repository's tag, with %s for the version; empty if it may need no tag
	Tags    []string // the versions and digests that stand with a repository

	Others  []string // the repository's other tags in the same table, which are left out
	Guessed bool     // nothing shows that the operator takes this one of them

	Override string // the nearest flag or variable
	Variable string // of the image's ENV, if that holds it
}
