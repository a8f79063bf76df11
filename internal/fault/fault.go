// Package fault holds the errors that a person reads: what failed, why, and what to do.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Usage marks an error in the command line or the config, which no retry can fix.
type Usage struct{ Err error }

// Usagef makes a Usage error.
func Usagef(format string, args ...any) error { return &Usage{fmt.Errorf(format, args...)} }

func (u *Usage) Error() string { return u.Err.Error() }
func (u *Usage) Unwrap() error { return u.Err }

// IsUsage says whether err is a Usage error. One among a stage's failures does not count: that run has started.
func IsUsage(err error) bool {
	_, isList := errors.AsType[List](err)
	_, isUsage := errors.AsType[*Usage](err)
	return isUsage && !isList
}

// IsLocal says whether err comes from this machine, as from a full disk. That fails a run, and says nothing about a package.
func IsLocal(err error) bool {
	_, isPath := errors.AsType[*fs.PathError](err)
	_, isLink := errors.AsType[*os.LinkError](err)
	return isPath || isLink || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// IsDiskFull says whether err means that a file system, or a quota on it, has no room.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Stopped is the error of a command whose context has ended.
func Stopped(ctx context.Context) error {
	return Advise(fmt.Errorf("stopped: %w", context.Cause(ctx)), "run again to resume; what has been copied is kept")
}

// Adviser is an error that knows its fix.
type Adviser interface {
	error
	Advice() string
}

type advised struct {
	error
	advice string
}

func (a advised) Advice() string { return a.advice }
func (a advised) Unwrap() error  { return a.error }

// Advise attaches the next step to err.
func Advise(err error, advice string) error { return advised{err, advice} }

// Failure is one thing that went wrong in a run.
type Failure struct {
	Image   string   `json:"image,omitempty"` // or a file's URL
	Bundles []string `json:"bundles,omitempty"`
	Cause   string   `json:"cause"`
	Next    string   `json:"next"`

	Err error `json:"-"` // for errors.Is; nil once it has been stored
}

// New describes err, with the error's own advice if it has any.
func New(image string, bundles []string, err error) Failure {
	next := "run again; work that is done is not repeated"
	if adviser, ok := errors.AsType[Adviser](err); ok {
		next = adviser.Advice()
	} else if _, ok := errors.AsType[*Usage](err); ok {
		next = ""
	} else if IsLocal(err) {
		next = "check this machine's free disk space, permissions and limits"
	}
	return Failure{Image: image, Bundles: bundles, Cause: err.Error(), Next: next, Err: err}
}

func (f Failure) String() string {
	subject := f.Image
	if len(f.Bundles) > 0 {
		subject = strings.TrimSpace(fmt.Sprintf("%s (in %s)", subject, strings.Join(f.Bundles, ", ")))
	}
	line := f.Cause
	if subject != "" {
		line = subject + ": " + line
	}
	if f.Next != "" {
		line += "; " + f.Next
	}
	return line
}

// List is every failure of a stage.
type List []Failure

func (l List) Error() string {
	lines := make([]string, len(l))
	for n, failure := range l {
		lines[n] = failure.String()
	}
	return strings.Join(lines, "\n")
}

// Unwrap lets errors.Is and errors.As see every failure's error.
func (l List) Unwrap() (errs []error) {
	for _, failure := range l {
		if failure.Err != nil {
			errs = append(errs, failure.Err)
		}
	}
	return errs
}

// Of gives any error as a List.
func Of(err error) List {
	if list, ok := errors.AsType[List](err); ok {
		return list
	}
	return List{New("", nil, err)}
}
