package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Kind classifies a failed request.
type Kind int

// Only Temporary is worth another try.
const (
	Refused          Kind = iota + 1 // for a reason that no other kind covers
	Temporary                        // a broken connection, a stall, 408, 429 or 5xx
	RetriesExhausted                 // temporary errors outlasted the retries
	NotFound                         // 404 or 410
	Denied                           // 401 or 403, with no credentials for the host
	NoAccess                         // the credentials are valid, but not for this repository
	BadCredentials                   // rejected by the host or by the proxy
	ProxyDenied                      // the proxy refuses the host
	NoHost                           // the name does not resolve
	NotAllowed                       // a private host, or plain HTTP, that the config does not allow
	TooLarge                         // 413
)

// Error is a failed request. Its text holds no path or query, since those may be signed.
type Error struct {
	Kind   Kind
	Host   string
	Status int    // 0 if there was no answer
	Code   string // the registry's error code, if it gave one
	Cause  string
	Next   string

	err        error // from below HTTP
	retryAfter time.Duration
	queued     bool // a rate limit that others get through, so it is worth waiting for a turn
}

func (e *Error) Error() string { return e.Cause }

func (e *Error) Unwrap() error { return e.err }

// Advice is the next step.
func (e *Error) Advice() string { return e.Next }

// KindOf is the Kind of err, or 0 if it is not a failed request.
func KindOf(err error) Kind {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Kind
	}
	return 0
}

func newError(kind Kind, host, next, format string, args ...any) *Error {
	return &Error{Kind: kind, Host: host, Cause: fmt.Sprintf(format, args...), Next: next}
}

const runAgain = "run again later; what has arrived is kept"

// classify turns an error from below HTTP into an Error.
func (c *Client) classify(req *http.Request, err error) error {
	if cause := context.Cause(req.Context()); cause != nil {
		return cause
	}
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the wrapper quotes the URL
	}
	failed := c.describe(req, err)
	if !errors.Is(err, io.EOF) { // a reader would take it for the end of the body
		failed.err = err
	}
	return failed
}

func (c *Client) describe(req *http.Request, err error) *Error {
	host := req.URL.Host
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
			return newError(Refused, host, "add that CA's certificate to network.caFiles",
				"the certificate of %s is signed by an unknown authority, %q", host, unknown.Cert.Issuer.String())
		}
		return newError(Refused, host, "fix the host's certificate, or this machine's clock",
			"the certificate of %s is not valid: %v", host, bad.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		plain := newError(Refused, host, "if that is intended, list it under network.plainHTTP", "%s does not speak TLS", host)
		plain.Code = codeNoTLS
		return plain
	}
	proxy, _ := c.route.proxyFor(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" && proxy != nil {
		kind := Temporary
		if isNoHost(err) {
			kind = Refused
		}
		return newError(kind, host, "check HTTPS_PROXY or network.proxy", "cannot reach the proxy %s: %v", proxy.Host, op.Err)
	}
	if isNoHost(err) {
		return newError(NoHost, host, "check the name; if it is behind a proxy, set "+c.route.proxyHint(req), "no such host: %s", host)
	}
	return newError(Temporary, host, runAgain, "talking to %s: %s", host, sanitize(err.Error()))
}

func isNoHost(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound
}

const codeNoTLS = "NO_TLS"

// IsNoTLS says whether the host answered a TLS handshake in plain text.
func IsNoTLS(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Code == codeNoTLS
}

func isTemporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusNotImplemented && status != http.StatusInsufficientStorage
}

// IsHTML says whether the answer is a web page, as from a proxy or a portal.
func IsHTML(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/html")
}

// HTMLError is for a web page that came in place of what was asked for.
func HTMLError(resp *http.Response, wanted string) *Error {
	host := resp.Request.URL.Host
	err := newError(Refused, host, proxyAdvice(resp.Request.Context(), host)+", or check the address",
		"%s answered with an HTML page (%d) in place of %s, as a proxy or a captive portal does", host, resp.StatusCode, wanted)
	err.Status = resp.StatusCode
	return err
}

// relayedNotFound is in the 500 with which distribution, as a pull-through cache, passes on its remote's 404 for a digest.
var relayedNotFound = regexp.MustCompile(`(?i)\b(manifest|name)[ _]unknown\b`)

// StatusError explains an answer that the caller did not want, and closes it.
func StatusError(resp *http.Response) *Error {
	defer resp.Body.Close()
	host := resp.Request.URL.Host
	err := newError(Refused, host, "check that host's log", "%s answered %d %s", host, resp.StatusCode, http.StatusText(resp.StatusCode))
	err.Status = resp.StatusCode
	var body struct {
		Errors []registryError
	}
	data, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10))
	_ = json.Unmarshal(data, &body) // not every server sends a registry's errors
	if len(body.Errors) > 0 {
		err.Code = sanitize(body.Errors[0].Code)
		err.Cause += fmt.Sprintf(" (%s: %s)", err.Code, sanitize(withoutCredentials(body.Errors[0].reason(), resp.Request)))
	} else if IsHTML(resp) {
		err.Cause += " with an HTML page"
		err.Next = "if a proxy sent the page, " + proxyAdvice(resp.Request.Context(), host)
	}
	switch status := resp.StatusCode; {
	case status == http.StatusInternalServerError && err.Code == "UNKNOWN" && relayedNotFound.MatchString(err.Cause):
		err.Kind, err.Next = NotFound, "check the name"
		err.Code = strings.ToUpper(relayedNotFound.FindStringSubmatch(err.Cause)[1]) + "_UNKNOWN"
	case isTemporary(status):
		err.Kind, err.retryAfter = Temporary, retryAfter(resp)
		if !IsHTML(resp) {
			err.Next = runAgain
		}
	case status == http.StatusNotFound || status == http.StatusGone:
		err.Kind, err.Next = NotFound, "check the name"
	case status == http.StatusForbidden && IsHTML(resp):
		err.Kind = ProxyDenied // a proxy that intercepts TLS answers in the host's name
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err.Kind, err.Next = Denied, "check that it is readable without credentials"
	case status == http.StatusRequestEntityTooLarge:
		err.Kind, err.Next = TooLarge, "raise the limit on a request's body in front of "+host
	}
	return err
}
