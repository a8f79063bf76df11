# The product's image, and the tests that need a cluster.

.PHONY: image e2e

# Pushes the image to IMAGE, and renders the Tekton manifests into dist/.
image:
	@test -n "$(IMAGE)" || { echo "name the image: make image IMAGE=registry.corp.example/tools/recatalog" >&2; exit 2; }
	GOFLAGS="$(GOFLAGS) -trimpath" go run ./cmd/image --ldflags '-X main.version=$(VERSION)' --out dist $(IMAGE_FLAGS) "$(IMAGE)"

# Needs root, and installs what it lacks.
# The cluster has no network, so the first command fetches the modules that the tests compile there.
e2e:
	go vet -tags e2e ./cmd/image ./cmd/recatalog ./test/e2e/...
	test/cluster/cluster run go test -tags e2e -count=1 -timeout 45m -v ./test/e2e
