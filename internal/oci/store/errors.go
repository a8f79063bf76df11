package store

import "errors"

// The classes of a store's errors, for errors.Is. An error keeps its own message, and may be of several classes.
var (
	// ErrNotFound means that the store says it has no such thing.
	ErrNotFound = errors.New("not found")
	// ErrUnconfirmed means that it was a cache that said so, which it also does while its upstream is down.
	ErrUnconfirmed = errors.New("not found in a cache")
	// ErrNoRepository means that it says so of the whole repository.
	ErrNoRepository = errors.New("no such repository")
	// ErrNoAccess means that our credentials are valid, but not for this repository.
	// Many registries answer so for a repository that does not exist.
	ErrNoAccess = errors.New("no access to the repository")
	// ErrDenied means that it wants credentials, and none cover it. Docker Hub answers so for a repository that does not exist.
	ErrDenied = errors.New("credentials needed")
	// ErrForbidden means that something on the way answered 403.
	ErrForbidden = errors.New("forbidden")
	// ErrWithheld means that the registry itself will not serve it, and not for a wrong password: a 403 for an image in quarantine, or a 451.
	ErrWithheld = errors.New("withheld by the registry")
	// ErrUnreachable means that it cannot be read with these settings: no credentials
	// cover it, the proxy or the config forbids the host, or there is no such host.
	ErrUnreachable = errors.New("unreachable")
	// ErrNotAllowed means that the config does not allow the host.
	ErrNotAllowed = errors.New("host not allowed")
	// ErrUnavailable means that temporary errors outlasted the retries.
	ErrUnavailable = errors.New("unavailable")
	// ErrRateLimited means that the last of those errors was a 429.
	ErrRateLimited = errors.New("rate limited")
	// ErrCorrupt means that bytes do not match their digest, or that a file changed while it was read.
	ErrCorrupt = errors.New("digest mismatch")
	// ErrPolicy means that it is there, but the registry's policy forbids reading it, as Harbor's does until it is signed or scanned.
	ErrPolicy = errors.New("refused by the registry's policy")
	// ErrRefused means that the store will not take this manifest, for what it holds, or a blob of this size.
	ErrRefused = errors.New("manifest refused")
	// ErrCreateRepository means that a write failed because the store does not create repositories on push.
	ErrCreateRepository = errors.New("the repository must be created first")
)

type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// Classify puts err into a class, and leaves its message as it is.
func Classify(err, class error) error { return classified{err, class} }
