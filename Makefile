export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
FUZZTIME ?= 3s
GOLANGCI_LINT ?= go tool -modfile=tools/go.mod golangci-lint

.PHONY: build test race fuzz lint demo bench schema docs clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/recatalog ./cmd/recatalog

test:
	go test -timeout 30m ./...

race:
	CGO_ENABLED=1 go test -race -timeout 30m ./...

fuzz:
	test/fuzz $(FUZZTIME)

lint:
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run ./...

demo: build
	go run ./cmd/sandbox demo --binary bin/recatalog

bench: build
	go run ./cmd/sandbox bench --binary bin/recatalog $(BENCH)

schema:
	go run ./cmd/recatalog schema > recatalog.schema.json

docs:
	go run ./cmd/docs > docs/reference/commands.md

clean:
	rm -rf bin dist .demo

include mk/cluster.mk
