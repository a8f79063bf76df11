package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"

	"github.com/bgentry/go-netrc/netrc"

	"github.com/recatalog/recatalog/internal/fault"
)

// fromNetrc leaves the default entry out, since that is for no host in particular.
func (k *Keychain) fromNetrc(address *url.URL) (credentials, error) {
	if k.netrc == "" {
		return credentials{}, nil
	}
	file, err := netrc.ParseFile(k.netrc)
	if _, isUnreadable := errors.AsType[*fs.PathError](err); errors.Is(err, fs.ErrNotExist) {
		return credentials{}, nil
	} else if isUnreadable {
		return credentials{}, fault.Advise(err, "make the file readable")
	} else if err != nil { // its text may quote the file
		return credentials{}, fault.Advise(fmt.Errorf("%s is malformed", k.netrc), "write each entry as: machine HOST login USER password PASSWORD")
	}
	for _, name := range []string{address.Host, address.Hostname()} {
		if machine := file.FindMachine(name); machine != nil && !machine.IsDefault() {
			return credentials{user: machine.Login, password: machine.Password}, nil
		}
	}
	return credentials{}, nil
}
