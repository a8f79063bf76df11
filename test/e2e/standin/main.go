// Command standin takes the place of every program in an operand's image that cannot be built, the shell included.
// It passes each probe and runs until it is stopped, which shows no more than that its pod could pull the image.
//
//	STANDIN_EXITS   a regular expression for the command lines of init containers, which must end
//	STANDIN_HTTPS   an address at which to answer probes
package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
)

func main() {
	isProbe := os.Getpid() != 1
	exits := os.Getenv("STANDIN_EXITS")
	if isProbe || exits != "" && regexp.MustCompile(exits).MatchString(strings.Join(os.Args, " ")) {
		return
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if address := os.Getenv("STANDIN_HTTPS"); address != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return err
		}
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		server.Listener = listener
		server.StartTLS() // the kubelet takes any certificate
	}
	<-ctx.Done()
	return nil
}
