package kube_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/trigger/kube"
)

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

// serve starts an API server, and returns its URL and the directory of a service account for it.
func serve(t *testing.T, handler http.HandlerFunc) (url, account string) {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	account = t.TempDir()
	write(t, account, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	write(t, account, "namespace", "builds\n")
	write(t, account, "token", "first\n")
	return server.URL, account
}

func connect(t *testing.T, handler http.HandlerFunc) (client *kube.Client, account string) {
	t.Helper()
	url, account := serve(t, handler)
	client, err := kube.New(url, account)
	expect.NoError(t, err)
	return client, account
}

func TestRequestCarriesItsBodyAndTheCurrentToken(t *testing.T) {
	client, account := connect(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintln(w, r.Method, r.URL, r.Header.Get("Content-Type"), r.Header.Get("Authorization"), string(body))
	})
	if client.Namespace != "builds" {
		t.Errorf("the namespace is %q", client.Namespace)
	}
	for _, token := range []string{"first", "rotated"} {
		write(t, account, "token", token+"\n")
		got, err := client.Do(t.Context(), http.MethodPost, "/api/v1/pods?dryRun=All", []byte("{}"))
		if want := "POST /api/v1/pods?dryRun=All application/json Bearer " + token + " {}\n"; err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestErrorHasTheStatusAndTheServersMessage(t *testing.T) {
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{http.StatusForbidden, `{"kind": "Status", "message": "pods is forbidden"}`, "403: pods is forbidden"},
		{http.StatusNotFound, `{}`, "404: Not Found"},
		{http.StatusBadGateway, `<html>a load balancer's page</html>`, "502: Bad Gateway"},
	} {
		client, _ := connect(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, test.body, test.status) })
		_, err := client.Do(t.Context(), http.MethodGet, "/", nil)
		wrapped := fmt.Errorf("listing: %w", err)
		if !kube.IsStatus(wrapped, test.status) || kube.IsStatus(wrapped, http.StatusConflict) || !strings.HasSuffix(wrapped.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
	if kube.IsStatus(nil, http.StatusNotFound) || kube.IsStatus(io.EOF, http.StatusNotFound) {
		t.Error("an error that is not the API server's has a status")
	}
}

func TestCancellationEndsARequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, _ := connect(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := client.Do(ctx, http.MethodGet, "/", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestEndlessResponseIsCutOff(t *testing.T) {
	client, _ := connect(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	})
	_, err := client.Do(t.Context(), http.MethodGet, "/", nil)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
		t.Errorf("got %v", err)
	}
}

func TestTokenIsNotSentToAnUntrustedServer(t *testing.T) {
	url, account := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the server got a request") })
	otherCA, _, err := cert.GenerateSelfSignedCertKey("other.test", nil, nil)
	expect.NoError(t, err)
	write(t, account, "ca.crt", string(otherCA))
	client, err := kube.New(url, account)
	expect.NoError(t, err)
	_, err = client.Do(t.Context(), http.MethodGet, "/", nil)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); !untrusted {
		t.Errorf("got %v", err)
	}
}

func TestIncompleteServiceAccountIsReported(t *testing.T) {
	for _, file := range []string{"namespace", "ca.crt", "token"} {
		url, account := serve(t, http.NotFound)
		expect.NoError(t, os.Remove(filepath.Join(account, file)))
		client, err := kube.New(url, account)
		if err == nil {
			_, err = client.Do(t.Context(), http.MethodGet, "/", nil)
		}
		if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), file) {
			t.Errorf("without %s: got %v", file, err)
		}
	}
	url, account := serve(t, http.NotFound)
	write(t, account, "ca.crt", "text")
	if _, err := kube.New(url, account); err == nil || !strings.Contains(err.Error(), "ca.crt contains no PEM certificate") {
		t.Errorf("got %v", err)
	}
}

func TestInClusterSaysWhenItIsNotInAPod(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if _, err := kube.InCluster(); err == nil || !strings.Contains(err.Error(), "not running in a pod") {
		t.Errorf("got %v", err)
	}
}
