// Package kube makes the few Kubernetes API calls that our pods need, without the weight of client-go.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// AccountDir is where a pod finds its service account.
const AccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

const maxResponse = 64 << 20

// Client calls the API server as a service account.
type Client struct {
	// Namespace is the pod's own.
	Namespace string

	server    string
	tokenFile string
	http      *http.Client
}

// InCluster connects as the pod that it runs in.
func InCluster() (*Client, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set, so this is not running in a pod")
	}
	return New("https://"+net.JoinHostPort(host, port), AccountDir)
}

// New connects to server with the ca.crt, namespace and token files in accountDir.
func New(server, accountDir string) (*Client, error) {
	namespace, err := os.ReadFile(filepath.Join(accountDir, "namespace"))
	if err != nil {
		return nil, fmt.Errorf("reading the service account: %w", err)
	}
	caFile := filepath.Join(accountDir, "ca.crt")
	ca, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the service account: %w", err)
	}
	roots := x509.NewCertPool()
	if ok := roots.AppendCertsFromPEM(ca); !ok {
		return nil, fmt.Errorf("%s contains no PEM certificate", caFile)
	}
	return &Client{
		Namespace: strings.TrimSpace(string(namespace)),
		server:    server,
		tokenFile: filepath.Join(accountDir, "token"),
		http: &http.Client{
			// No proxy: the pod's proxy settings are for upstream, and seldom exempt the API server.
			Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}},
			Timeout:   time.Minute,
		},
	}, nil
}

// Error is an error status from the API server.
type Error struct {
	Code    int
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("the API server returned %d: %s", e.Code, e.Message)
}

// IsStatus reports whether err is an Error with that HTTP status.
func IsStatus(err error, code int) bool {
	apiErr, ok := errors.AsType[*Error](err)
	return ok && apiErr.Code == code
}

// Do sends body, which is JSON, for PATCH a merge patch, or empty, to path and returns the response body.
func (c *Client) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	// The kubelet rotates the token.
	token, err := os.ReadFile(c.tokenFile)
	if err != nil {
		return nil, fmt.Errorf("reading the service account: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxResponse))
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	if response.StatusCode/100 == 2 {
		return reply, nil
	}
	var status struct {
		Message string `json:"message"`
	}
	if err := json.Unmarshal(reply, &status); err != nil || status.Message == "" {
		status.Message = http.StatusText(response.StatusCode)
	}
	return nil, &Error{Code: response.StatusCode, Message: status.Message}
}
