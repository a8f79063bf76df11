package registry_test

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/oci/store/storetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// underTest is the sandbox's mirror, whose storage is in dir.
func underTest(t *testing.T, s *sandbox.Sandbox, dir string) storetest.Store {
	return storetest.Store{
		Target: newClientWithRetries(t, s, registry.Options{Mirror: true, Push: true}, 4), Root: ref.Prefix{Host: s.Mirror.Host, Path: "olm"},
		Reopen:    func() store.Source { return newClient(t, s, registry.Options{}) },
		Overwrite: func(digest string, data []byte) { overwrite(t, dir, ref.Hex(digest), data) },
		AddFile:   s.Upstream.PutFile,
	}
}

// overwrite finds a blob where distribution keeps it, in HEX/data, or where an OCI layout does, in HEX.
func overwrite(t *testing.T, dir, hex string, data []byte) {
	expect.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Base(strings.TrimSuffix(path, "/data")) != hex {
			return err
		}
		return os.WriteFile(path, data, 0o644)
	}))
}

func TestConformanceOfDistribution(t *testing.T) {
	// The suite's large blob has 300,000 bytes, so the limits are scaled down to it.
	for name, habits := range map[string]func() []habit{
		"as it is":          func() []habit { return nil },
		"no chunks":         func() []habit { return []habit{noChunks(405), cutLargePuts(2)} },
		"small chunks only": func() []habit { return []habit{chunksOfAtMost(70_000, 413), bodyLimit(150_000)} },
		"large chunks only": func() []habit { return []habit{chunksOfAtLeast(140_000, true), bodyLimit(150_000)} },
		"HEAD gets 403":     func() []habit { return []habit{noHead(403)} },
		"HEAD gets 404":     func() []habit { return []habit{noHead(404)} },
		"HEAD gets 501":     func() []habit { return []habit{noHead(501)} },
		"a rate limit":      func() []habit { return []habit{rateLimit(3)} },
		"Harbor's tokens":   func() []habit { return []habit{harborTokens(5)} },
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) storetest.Store {
				s := sandbox.New(t)
				for _, habit := range habits() {
					s.Mirror.Wrap(habit)
				}
				return underTest(t, s, s.Mirror.Dir)
			})
		})
	}
}

func TestConformanceOfOlareg(t *testing.T) {
	program, err := exec.LookPath("olareg")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("olareg is not on PATH; test/cluster/tools olareg installs it")
	}
	expect.NoError(t, err)
	storetest.Run(t, func(t *testing.T) storetest.Store {
		s, dir := sandbox.New(t), t.TempDir()
		// The mirror only lends its TLS: no request reaches distribution.
		relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: startOlareg(t, program, dir)})
		relay.ErrorLog = log.New(io.Discard, "", 0) // the suite breaks uploads on purpose
		s.Mirror.Wrap(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { relay.ServeHTTP(w, r) })
		olareg := underTest(t, s, dir)
		olareg.ListsAnyRepository = true
		return olareg
	})
}

func startOlareg(t *testing.T, program, dir string) (address string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	port := free.Addr().(*net.TCPAddr).Port
	expect.NoError(t, free.Close())
	command := exec.CommandContext(t.Context(), program, "serve", "--addr", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--api-delete")
	command.Stderr = t.Output()
	expect.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the end of the test has killed it
	address = fmt.Sprint("127.0.0.1:", port)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			expect.NoError(t, conn.Close())
			return address
		}
		if time.Now().After(deadline) {
			t.Fatalf("olareg did not start: %v", err)
		}
	}
}
