package registry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/transport"
)

// Codes in a registry's errors.
const (
	nameUnknown       = "NAME_UNKNOWN"
	insufficientScope = "insufficient_scope"
	invalidToken      = "invalid_token"
)

// storeError puts a failed request into the store's classes.
type storeError struct {
	error
	failed *transport.Error
}

func (e storeError) Unwrap() error { return e.error }

func (e storeError) Is(class error) bool {
	kind := e.failed.Kind
	switch class {
	case store.ErrNotFound:
		return kind == transport.NotFound
	case store.ErrNoRepository:
		return e.failed.Code == nameUnknown
	case store.ErrNoAccess:
		return kind == transport.NoAccess
	case store.ErrDenied:
		return kind == transport.Denied
	case store.ErrForbidden:
		return e.failed.Status == http.StatusForbidden
	case store.ErrWithheld:
		isFinal := slices.Contains([]int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusUnavailableForLegalReasons}, e.failed.Status)
		return e.failed.Status == http.StatusForbidden && (kind == transport.NoAccess || kind == transport.Denied) ||
			isFinal && kind == transport.Refused && e.failed.Code != "" // a proxy gives no code
	case store.ErrRefused:
		return kind == transport.TooLarge
	case store.ErrUnreachable:
		return kind == transport.Denied || kind == transport.ProxyDenied || kind == transport.NoHost || kind == transport.NotAllowed ||
			e.failed.Code == insufficientScope || e.isPlainDenial()
	case store.ErrNotAllowed:
		return kind == transport.NotAllowed
	case store.ErrPolicy:
		return e.failed.Status == http.StatusPreconditionFailed
	case store.ErrUnavailable:
		return kind == transport.RetriesExhausted
	case store.ErrRateLimited:
		return e.failed.Status == http.StatusTooManyRequests
	}
	return false
}

// isPlainDenial says whether a token for good credentials got a 401 that does not blame
// the token. That is Quay's answer for a repository that is private or deleted.
func (e storeError) isPlainDenial() bool {
	return e.failed.Kind == transport.NoAccess && e.failed.Status == http.StatusUnauthorized && e.failed.Code != invalidToken
}

// classify is the last step of every exported method.
func classify(err error) error {
	if errors.Is(err, transport.ErrChanged) {
		return store.Classify(err, store.ErrCorrupt)
	}
	if failed, ok := errors.AsType[*transport.Error](err); ok {
		return storeError{err, failed}
	}
	return err
}

// classified is a download whose errors pass through classify.
type classified struct{ io.ReadSeekCloser }

func (c classified) Read(p []byte) (int, error) {
	n, err := c.ReadSeekCloser.Read(p)
	return n, classify(err)
}

// statusOf is the status of the answer that caused err, or 0.
func statusOf(err error) int {
	if failed, ok := errors.AsType[*transport.Error](err); ok {
		return failed.Status
	}
	return 0
}

func refused(host, next, format string, args ...any) *transport.Error {
	return &transport.Error{Kind: transport.Refused, Host: host, Cause: fmt.Sprintf(format, args...), Next: next}
}

const policyAdvice = `see the registry's pull policy: under Harbor's "Prevent vulnerable images from running", ` +
	"have the image scanned and put what is found on the project's CVE allowlist; if it allows only signed images, keep signing on"

// readError is classify for a manifest, which a policy may withhold, and a pull-through cache may lack only for now.
func (c *Client) readError(image ref.Image, err error) error {
	if statusOf(err) == http.StatusPreconditionFailed {
		return fault.Advise(classify(err), policyAdvice)
	}
	if statusOf(err) == http.StatusInternalServerError && c.options.Mirror { // distribution's answer for a file that it left empty
		return fault.Advise(classify(err), "run again later, or check the registry's log; if its disk has been full, delete "+image.String()+" from its storage")
	}
	return c.cacheError(image, err)
}

// writeError adds the fix for the known limits of registries.
func (c *Client) writeError(image ref.Image, err error) error {
	cause, ok := errors.AsType[*transport.Error](err)
	if !ok || cause.Code != nameUnknown {
		return c.hintAtDepth(image, classify(err))
	}
	failed := *cause // others may hold the same error
	failed.Cause = fmt.Sprintf("the mirror has no repository %s: %s", image.Path, failed.Cause)
	failed.Next = "create it first"
	return store.Classify(classify(&failed), store.ErrCreateRepository)
}

// hintAtDepth names the likely cause when the mirror refuses a deep path, which registries do with a bare 400 or 401.
func (c *Client) hintAtDepth(image ref.Image, err error) error {
	cause, ok := errors.AsType[*transport.Error](err)
	if !ok || !c.options.Mirror || strings.Count(image.Path, "/") < 2 {
		return err
	}
	if cause.Status != http.StatusUnauthorized && cause.Status != http.StatusForbidden &&
		(cause.Status != http.StatusBadRequest || cause.Code != "" && cause.Code != "NAME_INVALID") {
		return err
	}
	failed := *cause
	failed.Next += "; a registry that limits the depth of paths gives the same answer, and needs destination.maxDepth"
	return classify(&failed)
}
