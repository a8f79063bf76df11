package registry

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pullthrough"
	"github.com/recatalog/recatalog/internal/transport"
)

// File implements store.Source.
func (c *Client) File(ctx context.Context, address string) (store.File, error) {
	cached, entry := c.options.Files.For(address)
	if entry != "" {
		address = cached
	}
	parsed, err := url.Parse(address)
	if err != nil { // its text would quote the URL
		return store.File{}, oci.Invalid(oci.ReportUpstream, "the URL is malformed")
	}
	if entry != "" && pullthrough.Climbs(parsed) {
		return store.File{}, oci.Invalid(oci.ReportUpstream, `the URL has ".." in its path, which could lead to another repository of %s`, parsed.Host)
	}
	if err := c.transport.Allow(parsed.Host); err != nil {
		return store.File{}, classify(err)
	}
	isNamed := slices.Contains(c.options.DownloadHosts, strings.ToLower(parsed.Host)) && !pullthrough.Climbs(parsed)
	download := c.transport.Get(c.withProxyAdvice(ctx, entry != "" || c.options.Cache, "files.pullThrough", parsed.Scheme+"://"+parsed.Host+"/"), address, func() (string, error) {
		if !isNamed {
			return "", nil
		}
		return c.keychain.authorization(ctx, parsed)
	})
	encoding, err := download.Encoding()
	if err != nil {
		return store.File{}, fileError(err, parsed.Host, entry, isNamed, download.LoggedIn())
	}
	return store.File{ReadCloser: classified{download}, Encoding: encoding, NeedsLogin: download.LoggedIn()}, nil
}

// authorization is the header for a download, or "" if there are no credentials for its host.
func (k *Keychain) authorization(ctx context.Context, address *url.URL) (string, error) {
	found, err := k.lookup(ctx, ref.Image{Host: strings.ToLower(address.Host), Path: strings.Trim(address.Path, "/")})
	if err == nil && found.password == "" && found.registryToken == "" { // an identity token is only for a registry's token service
		found, err = k.fromNetrc(address)
	}
	switch {
	case err != nil || !found.isSet():
		return "", err
	case found.registryToken != "":
		return "Bearer " + found.registryToken, nil
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(found.user+":"+found.password)), nil
}

// fileError names the fix for a download that was refused, or that a cache lacks.
func fileError(err error, host, entry string, isNamed, loggedIn bool) error {
	cause, ok := errors.AsType[*transport.Error](err)
	if !ok || cause.Host != host {
		return classify(err)
	}
	failed := *cause
	switch {
	case failed.Kind == transport.NotFound && entry != "":
		advice := fmt.Sprintf("check the entry for %s in files.pullThrough, and that %s can reach that host", entry, host)
		return store.Classify(fault.Advise(classify(err), advice), store.ErrUnconfirmed)
	case failed.Kind != transport.Denied:
		return classify(err)
	case loggedIn:
		if failed.Status == http.StatusUnauthorized {
			failed.Kind = transport.BadCredentials
		}
		failed.Cause += " to the credentials for it"
		failed.Next = "check the user and password for " + host + " in the registry auth file or .netrc, and that the account may read this path"
	case isNamed:
		failed.Next = "add credentials for " + host + " to the registry auth file or to .netrc"
	default:
		failed.Next = "credentials go only to a host that the config names: add it to files.pullThrough, or list the file in the package's entry"
	}
	return classify(&failed)
}
