// Package late describes the permanent failures of single images and bundles that only copy or rewrite can meet.
// Under onMissing: hold and skip, the run selects again without them.
package late

import (
	"errors"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
)

// Subject is what failed: an upstream image by its digest, or else a bundle.
type Subject struct {
	Image  ref.Image
	Bundle model.BundleID
}

// Failure says why a subject cannot be published.
type Failure struct {
	Cause, Next string
	Pending     []model.Pending // the request that failed, if there was one
}

// Failures is a set of them.
type Failures map[Subject]Failure

type subjectError struct {
	error
	subject Subject
}

func (e subjectError) Unwrap() error { return e.error }

// Blame marks err as permanent, and as the subject's alone. An error of this machine stays as it is.
func Blame(subject Subject, err error) error {
	if fault.IsLocal(err) {
		return err
	}
	return subjectError{err, subject}
}

// Of returns a stage's failures if every one of them has a subject, and else nil.
func Of(err error) Failures {
	failures := Failures{}
	for _, f := range fault.Of(err) {
		blamed, ok := errors.AsType[subjectError](f.Err)
		if !ok {
			return nil
		}
		failures[blamed.subject] = Failure{f.Cause, f.Next, pending.Of(f.Err)}
	}
	return failures
}

// Err is the failure as an error again.
func (f Failure) Err() error {
	return pending.Mark(fault.Advise(errors.New(f.Cause), f.Next), f.Pending...)
}
