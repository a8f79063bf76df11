// Command recatalog rebuilds an OLM operator catalog for clusters with no internet.
//
//go:debug x509usefallbackroots=1
package main

import (
	"context"
	"crypto/x509"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/recatalog/recatalog/internal/cli"
)

// version is set by the release build.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Env{Getenv: os.Getenv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Version: version, SetDefaultLogger: slog.SetDefault, ShareNetwork: shareNetwork}))
}

// shareNetwork has the roots replace the system's, which they include, by the go:debug line above.
func shareNetwork(variables map[string]string, roots *x509.CertPool) error {
	x509.SetFallbackRoots(roots)
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}
