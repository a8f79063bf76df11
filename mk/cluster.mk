# The product's image, and the tests that need a cluster.

.PHONY: image e2e e2e-operators

# Pushes the image to IMAGE, and renders the Tekton manifests into dist/.
image:
	@test -n "$(IMAGE)" || { echo "name the image: make image IMAGE=registry.corp.example/tools/recatalog" >&2; exit 2; }
	GOFLAGS="$(GOFLAGS) -trimpath" go run ./cmd/image --ldflags '-X main.version=$(VERSION)' --out dist $(IMAGE_FLAGS) "$(IMAGE)"

# Needs root, and installs what it lacks.
# The cluster has no network, so go vet first fetches the modules that the tests compile there.
e2e:
	go vet -tags e2e ./cmd/image ./cmd/recatalog ./test/e2e/...
	test/cluster/cluster run go test -tags e2e -count=1 -timeout 45m -v -run TestCluster ./test/e2e

# The same, with real operators, which it builds first.
e2e-operators:
	@test -d "$(BUNDLES)" || { echo "name a directory of bundles, laid out as PACKAGE/VERSION/manifests: make e2e-operators BUNDLES=DIR" >&2; exit 2; }
	go vet -tags e2e ./cmd/recatalog ./test/e2e/...
	test/cluster/tools operators
	E2E_BUNDLES="$$(realpath "$(BUNDLES)")" CLUSTER_ADDONS=olm \
		test/cluster/cluster run go test -tags e2e -count=1 -timeout 60m -v -run TestOperators ./test/e2e
