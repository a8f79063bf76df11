export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
FUZZTIME ?= 3s
# The whole-command tests in which the stages overlap most. All of them take too long under the race detector.
RACE_COMMANDS ?= CutDownloads|FaultsOnBothSides|WorkspaceInUse|CannotBeCopied|Shard|TwoDigests
GOLANGCI_LINT ?= go tool -modfile=tools/go.mod golangci-lint

.PHONY: build dist test race fuzz lint demo bench schema docs clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/recatalog ./cmd/recatalog

dist:
	go run ./cmd/dist --version '$(VERSION)' --out dist/archives

test:
	go test -timeout 30m ./...

race:
	CGO_ENABLED=1 go test -race -timeout 30m ./cmd/... ./internal/...
	# scrypt shares nothing, and is slow on purpose.
	CGO_ENABLED=1 go test -race -timeout 90m -gcflags=golang.org/x/crypto/scrypt=-race=false -run '$(RACE_COMMANDS)' ./test/commands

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
