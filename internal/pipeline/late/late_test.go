package late

import (
	"errors"
	"io/fs"
	"reflect"
	"syscall"
	"testing"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
)

func TestOf(t *testing.T) {
	subject := Subject{Bundle: model.BundleID{Package: "a", Bundle: "a.v1"}}
	blamed := fault.New("", nil, Blame(subject, fault.Advise(errors.New("too large"), "shrink it")))
	full := fault.New("", nil, Blame(subject, &fs.PathError{Op: "write", Path: "f", Err: syscall.ENOSPC}))
	for name, c := range map[string]struct {
		err  error
		want Failures
	}{
		"a bundle's":      {fault.List{blamed}, Failures{subject: {Cause: "too large", Next: "shrink it"}}},
		"with an outage":  {fault.List{blamed, fault.New("", nil, errors.New("timeout"))}, nil},
		"a full disk":     {fault.List{full}, nil},
		"of no one thing": {errors.New("stopped"), nil},
	} {
		if got := Of(c.err); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
