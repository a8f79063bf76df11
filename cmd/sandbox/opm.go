package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
)

// timeToServe is how long opm takes, with no cache, to pass the health check that OLM probes it with.
func timeToServe(ctx context.Context, t *scope, configs string) time.Duration {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	t.check(err)
	address := free.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	t.check(free.Close())

	scratch := t.TempDir()
	ctx, stop := context.WithTimeout(ctx, 15*time.Minute)
	defer stop()
	var output strings.Builder
	opm := exec.CommandContext(ctx, "opm", "serve", configs, "--port", port, "--pprof-addr=", "--termination-log", filepath.Join(scratch, "log"))
	opm.Env = append(os.Environ(), "TMPDIR="+scratch)
	opm.Stdout, opm.Stderr = &output, &output
	start := time.Now()
	t.check(opm.Start())
	var exit error
	ended := make(chan struct{})
	go func() {
		exit = opm.Wait()
		close(ended)
	}()
	for !serving(ctx, address) {
		select {
		case <-ended:
			t.Fatalf("opm serve ended before it was ready: %v\n%s", exit, &output)
		case <-time.After(50 * time.Millisecond):
		}
	}
	took := time.Since(start)
	stop()
	<-ended
	return took
}

// serving uses a new connection each time, since one that has failed backs off.
func serving(ctx context.Context, address string) bool {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return false
	}
	defer conn.Close()
	response, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{})
	return err == nil && response.GetStatus() == health.HealthCheckResponse_SERVING
}
