// Command operator is the one program in the images that the cluster tests publish upstream.
//
//	operator             as an operator: starts its operand, if it has one, and keeps running
//	operator get URL     prints the result of a GET, and exits
//	operator post URL    likewise, sending the variables BODY and AUTHORIZATION
//	operator work URL    as an operand: prints the result of a GET, and keeps running
//	operator exit        as an init container
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/recatalog/recatalog/internal/trigger/kube"
)

func main() {
	if err := run(append(os.Args[1:], "", "")); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	switch args[0] {
	case "exit":
		return nil
	case "get", "post":
		fmt.Println(send(ctx, strings.ToUpper(args[0]), args[1]))
		return nil
	case "work":
		fmt.Println(send(ctx, http.MethodGet, args[1]))
	default:
		if err := startOperand(ctx); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// send returns the error, or the status and the body's checksum.
func send(ctx context.Context, method, url string) string {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(os.Getenv("BODY")))
	if err != nil {
		return err.Error()
	}
	if authorization := os.Getenv("AUTHORIZATION"); authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, response.Body); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %x", response.Status, sum.Sum(nil))
}

// startOperand learns its operand's image and download from plain variables, as many operators do.
func startOperand(ctx context.Context) error {
	image := os.Getenv("OPERAND_IMAGE")
	if image == "" {
		return nil
	}
	api, err := kube.InCluster()
	if err != nil {
		return err
	}
	quoted := func(variable string) []byte {
		text, _ := json.Marshal(os.Getenv(variable)) // A string always encodes.
		return text
	}
	pod := fmt.Appendf(nil, `{"metadata": {"name": %s}, "spec": {
		"imagePullSecrets": [{"name": "mirror-pull-secret"}],
		"containers": [{"name": "operand", "image": %s, "args": ["work", %s]}]}}`,
		quoted("OPERAND_NAME"), quoted("OPERAND_IMAGE"), quoted("CRDS_URL"))
	_, err = api.Do(ctx, http.MethodPost, "/api/v1/namespaces/"+api.Namespace+"/pods", pod)
	if kube.IsStatus(err, http.StatusConflict) {
		return nil
	}
	return err
}
