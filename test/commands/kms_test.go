package commands

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const vaultHost, vaultToken = "vault.example.com", sandbox.Secret + "-vault"

// vault is a real one in dev mode, with a CA of its own. Its name leads to it only through its proxy.
type vault struct {
	*world
	address, dir string
	proxy        *httptest.Server
	refusals     atomic.Int64 // connections that the proxy is still to drop
}

func newVault(t *testing.T) *vault {
	v := &vault{world: newWorld(t), dir: t.TempDir()}
	listener, err := new(net.ListenConfig).Listen(v.ctx, "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	v.address = listener.Addr().String()
	expect.NoError(t, listener.Close())
	ctx, stop := context.WithCancel(v.ctx)
	server := exec.CommandContext(ctx, tool(t, "vault"), "server", "-dev", "-dev-tls", "-dev-tls-cert-dir", v.dir, "-dev-tls-san", vaultHost, "-dev-no-store-token",
		"-dev-root-token-id", vaultToken, "-dev-listen-address", v.address)
	server.Env = []string{"HOME=" + v.dir, "VAULT_DEV_CLUSTER_ADDRESS=127.0.0.1:0"}
	expect.NoError(t, server.Start())
	t.Cleanup(func() {
		stop()
		_ = server.Wait()
	})
	for tries := 0; v.call("sys/mounts/transit", `{"type": "transit"}`) != nil; tries++ {
		if tries == 600 {
			t.Fatal("Vault does not start")
		}
		time.Sleep(100 * time.Millisecond)
	}
	expect.NoError(t, v.call("transit/keys/olm", `{"type": "ecdsa-p256"}`))
	expect.NoError(t, v.call("sys/audit/file", `{"type": "file", "options": {"file_path": "`+v.dir+`/audit.log"}}`))
	v.proxy = httptest.NewServer(http.HandlerFunc(v.tunnel))
	t.Cleanup(v.proxy.Close)
	return v
}

func (v *vault) caFile() string { return filepath.Join(v.dir, "vault-ca.pem") }

func (v *vault) call(path, body string) error {
	pem, err := os.ReadFile(v.caFile())
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	request, err := http.NewRequestWithContext(v.ctx, http.MethodPost, "https://"+v.address+"/v1/"+path, strings.NewReader(body))
	expect.NoError(v.t, err)
	request.Header.Set("X-Vault-Token", vaultToken)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return nil
}

// tunnel leads to Vault, and to the sandbox's proxy for any other host.
func (v *vault) tunnel(rw http.ResponseWriter, r *http.Request) {
	client, _, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	isVault, address := r.Host == vaultHost+":443", v.Proxy.Host
	if isVault {
		address = v.address
	}
	server, err := new(net.Dialer).DialContext(v.ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	switch {
	case !isVault:
		_ = r.Write(server)
	case v.refusals.Add(-1) >= 0:
		return
	default:
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// recatalog runs the real binary, since Vault's client reads the process's environment.
func (v *vault) recatalog(token string, args ...string) result {
	v.t.Helper()
	command := v.process(append(args, "--config", v.config)...)
	command.Env = append(command.Env, "VAULT_ADDR=https://"+vaultHost, "VAULT_TOKEN="+token)
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	_ = command.Run()
	lacks(v.t, stdout.String()+stderr.String(), sandbox.Secret)
	return result{v.t, command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (v *vault) signatures() int {
	log, err := os.ReadFile(v.dir + "/audit.log")
	expect.NoError(v.t, err)
	return strings.Count(string(log), `"path":"transit/sign/olm`) / 2 // the request and the response
}

func (v *vault) publicKey() sandbox.Key {
	command := exec.CommandContext(v.ctx, tool(v.t, "cosign"), "public-key", "--key", "hashivault://olm")
	command.Env = append(v.Env(), "VAULT_ADDR=https://"+v.address, "VAULT_TOKEN="+vaultToken, "VAULT_CACERT="+v.caFile())
	pem, err := command.Output()
	expect.NoError(v.t, err)
	return sandbox.Key{Public: filepath.Join(sandbox.Files{"kms.pub": string(pem)}.Write(v.t, v.t.TempDir()), "kms.pub")}
}

func TestKeyInVault(t *testing.T) {
	v := newVault(t)
	v.offerOne(sandbox.Operator{})
	configure := func(key, caFile string) {
		v.configure(fmt.Sprintf("sign: {key: 'hashivault://%s'}\nnetwork: {proxy: '%s', caFiles: [%s, %s, %s]}", key, v.proxy.URL, v.Upstream.CAFile, v.Mirror.CAFile, caFile))
	}
	configure("olm", "")
	v.recatalog(vaultToken, "run").exits(1, "reading the public key with hashivault://olm", "certificate signed by unknown authority", "network.caFiles")
	configure("absent", v.caFile())
	v.recatalog(vaultToken, "run").exits(1, "transit/keys/absent")
	configure("olm", v.caFile())
	v.recatalog(sandbox.Secret+"-wrong", "run").exits(1, "403", "VAULT_TOKEN")

	v.refusals.Store(2)
	v.recatalog(vaultToken, "run", "--mounted-key", "/absent/cosign.key").ok("Published a new catalog")
	noSecretIn(t, filepath.Join(v.Dir, ".recatalog"))
	key, signed := v.publicKey(), v.signatures()
	expect.EqualFor(t, "signatures: three of the image, the bundle, its original, the catalog, its provenance and the lock", signed, 8)
	expect.NoError(t, v.cosignVerify(key, v.Mirror.Repository+"/"+sandbox.Published, v.pinned(appOperator)))
	v.recatalog(vaultToken, "run", "--refresh").ok("The catalog has not changed")
	v.recatalog(vaultToken, "verify").ok()
	expect.EqualFor(t, "signatures after a refresh", v.signatures(), signed)
	v.recatalog("", "verify", "--public-key", key.Public).ok()

	disk := t.TempDir()
	v.recatalog(vaultToken, "export", "--out", disk).ok()
	v.bare("import", disk, "--dry-run", "--signed-by", key.Public).ok("Verification passed")

	expect.NoError(t, v.call("transit/keys/olm/rotate", "{}"))
	v.recatalog(vaultToken, "run").exits(1, "sign.publicKeys")
	v.recatalog(vaultToken, "run", "--public-key", key.Public).ok()
	expect.NoError(t, v.cosignVerify(v.publicKey(), v.pinned(appOperator)))
}

const plugin = `package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"os"
	"strings"
)

func main() {
	seed := sha256.Sum256([]byte("plugin"))
	key, _ := ecdsa.ParseRawPrivateKey(elliptic.P256(), seed[:])
	der, _ := x509.MarshalPKIXPublicKey(key.Public())
	answer := map[string]map[string][]byte{"publicKey": {"publicKeyPEM": pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})}}
	if strings.Contains(os.Args[2], "signMessage") {
		message, _ := io.ReadAll(os.Stdin)
		sum := sha256.Sum256(message)
		signature, _ := ecdsa.SignASN1(rand.Reader, key, sum[:])
		answer["signMessage"] = map[string][]byte{"signature": signature}
	}
	json.NewEncoder(os.Stdout).Encode(answer)
}
`

func TestKeyBehindAPlugin(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "sigstore-kms-acme"), []byte(sandbox.Program{Files: sandbox.Files{"main.go": plugin}, Arch: runtime.GOARCH}.Build(t)), 0o700))
	w.offerOne(sandbox.Operator{})
	w.configure("sign: {key: 'acme://olm'}")
	w.run().exits(2, "put the plugin sigstore-kms-acme on PATH")
	for _, name := range []string{"run", "verify"} {
		command := w.process(name, "--config", w.config)
		command.Env = append(command.Env, "PATH="+dir)
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
	}
}
