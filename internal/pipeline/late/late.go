// Package late describes the permanent failures of single images, files and bundles that only copy or rewrite can meet.
// Under onMissing: hold and skip, the run selects again without them. So it does under fail, if only attestations or optional images are lost.
package late

import (
	"errors"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
)

// Subject is what failed: an upstream image by its digest, a file by its artifact's, or else a bundle.
type Subject struct {
	Image  ref.Image
	File   string
	Bundle model.BundleID
}

// Failure says why a subject cannot be published.
type Failure struct {
	Cause, Next string
	Pending     []model.Pending // the request that failed, if there was one

	LostAttestations []string // by digest, if they are all that an index lacks
	isOptional       bool
}

// Failures is a set of them.
type Failures map[Subject]Failure

type subjectError struct {
	error
	subject    Subject
	isOptional bool
}

func (e subjectError) Unwrap() error { return e.error }

// Blame marks err as permanent, and as the subject's alone. An error of this machine stays as it is.
func Blame(subject Subject, err error) error {
	if fault.IsLocal(err) {
		return err
	}
	return subjectError{err, subject, false}
}

// BlameOptional is Blame for an image that its bundles can do without, whether or not err would recur.
func BlameOptional(subject Subject, err error) error {
	if fault.IsLocal(err) {
		return err
	}
	return subjectError{err, subject, true}
}

type attestationsError struct {
	error
	digests []string
}

func (e *attestationsError) Unwrap() error { return e.error }

func (e *attestationsError) Advice() string {
	return "that is only a build attestation, so the index is mirrored without it"
}

// BlameAttestations marks err as saying only that upstream has lost blobs of these attestations.
func BlameAttestations(digests []string, err error) error { return &attestationsError{err, digests} }

// LostAttestations returns the digests that BlameAttestations gave err.
func LostAttestations(err error) []string {
	if lost, ok := errors.AsType[*attestationsError](err); ok {
		return lost.digests
	}
	return nil
}

// Of returns a stage's failures if every one of them has a subject, and else nil.
func Of(err error) Failures {
	failures := Failures{}
	for _, f := range fault.Of(err) {
		blamed, ok := errors.AsType[subjectError](f.Err)
		if !ok {
			return nil
		}
		failures[blamed.subject] = Failure{f.Cause, f.Next, pending.Of(f.Err), LostAttestations(f.Err), blamed.isOptional}
	}
	return failures
}

// BreakBundles says whether more is lost than attestations and optional images.
func (f Failures) BreakBundles() bool {
	for _, failure := range f {
		if len(failure.LostAttestations) == 0 && !failure.isOptional {
			return true
		}
	}
	return false
}

// Err is the failure as an error again.
func (f Failure) Err() error {
	return pending.Mark(fault.Advise(errors.New(f.Cause), f.Next), f.Pending...)
}
