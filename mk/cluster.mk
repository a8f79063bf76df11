# The product's image, and the tests that need a cluster.

.PHONY: image e2e

image: ## Push the image to IMAGE, and render the Tekton manifests into dist/
	@test -n "$(IMAGE)" || { echo "name the image: make image IMAGE=registry.corp.example/tools/recatalog" >&2; exit 2; }
	GOFLAGS="$(GOFLAGS) -trimpath" CGO_ENABLED=0 go run ./cmd/image --out dist $(IMAGE_FLAGS) "$(IMAGE)"

# The cluster has no network, so the first command fetches the modules and fills the build cache.
e2e: ## Test on a real cluster with Tekton and OLM (needs root; installs what it lacks)
	CGO_ENABLED=0 go test -tags e2e -run '^$$' ./cmd/... ./test/e2e/... >/dev/null
	CGO_ENABLED=0 test/cluster/cluster run go test -tags e2e -count=1 -timeout 45m -v ./test/e2e
