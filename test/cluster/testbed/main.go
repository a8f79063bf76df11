// Command testbed provides the servers of the test cluster that no package does.
//
//	testbed dns ADDRESS HOSTS-FILE
//	testbed downloads ADDRESS CERTIFICATE KEY
//	testbed relay ADDRESS URL
package main

import (
	"context"
	"errors"
	"log"
	"os"
)

func main() {
	log.Fatal(run(context.Background(), os.Args[1:]))
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 3 && args[0] == "dns":
		return serveDNS(ctx, args[1], args[2])
	case len(args) == 4 && args[0] == "downloads":
		return serveDownloads(args[1], args[2], args[3])
	case len(args) == 3 && args[0] == "relay":
		return serveRelay(args[1], args[2])
	default:
		return errors.New("usage: testbed dns ADDRESS HOSTS-FILE | downloads ADDRESS CERTIFICATE KEY | relay ADDRESS URL")
	}
}
