GOLANGCI_LINT_VERSION := v2.15.0

TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
# The sandbox and the tests find the control plane through the links in this directory.
WITH_CONTROL_PLANE := KUBEBUILDER_ASSETS="$(TOOLS)/kubernetes"
# The race detector needs a C compiler.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# --version needs the commit. Some machines turn its recording off in GOFLAGS.
STAMP := $(if $(shell git rev-parse --verify --quiet HEAD 2>/dev/null),-buildvcs=true)

# `make image` writes tarballs to bin/images, or with PUSH=1 pushes to REGISTRY.
REGISTRY := ascendjob.local
TAG := dev
ARCHES := amd64 arm64

# `make release` builds the plugin for each of these, and the server and the images for those with Linux.
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# The versions of Kubernetes that `make compat` tests.
KUBERNETES := 1.17 1.25 newest

.DEFAULT_GOAL := build
.PHONY: help build control-plane demo sandbox test-unit test test-resilience neighbours compat e2e bench image
.PHONY: test-cluster-storage test-python test-browser test-kueue kueue release lint lint-python generate verify clean

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-22s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the four binaries into bin/. This is the default.
	@echo "Building bin/ (about 4 minutes on two cores the first time, then seconds)"
	@go build $(STAMP) -o bin/ ./cmd/ascendjob-apiserver ./cmd/ascendjob-sandbox
	@go build $(STAMP) -ldflags='-s -w' -o bin/ ./cmd/kubectl-acjob
	@CGO_ENABLED=0 go build $(STAMP) -ldflags='-s -w' -o bin/ ./cmd/ranktable-agent

control-plane: ## Find, download or build the Kubernetes binaries that the sandbox runs.
	@hack/control-plane.sh "$(TOOLS)/kubernetes"

demo: build control-plane ## Run the example job in a temporary sandbox.
	@$(WITH_CONTROL_PLANE) hack/demo.sh

# For example: make sandbox ARGS="--nodes 4 --hardware a2,a3"
sandbox: build control-plane ## Run a local cluster with simulated NPUs, until interrupted.
	@echo 'For a kubectl that is new enough: export PATH="$(TOOLS)/kubernetes:$$PATH"'
	@$(WITH_CONTROL_PLANE) bin/ascendjob-sandbox --dir .sandbox $(ARGS)

test-unit: ## Run the tests that need no cluster, with fewer random cases.
	go test -short $(ARGS) ./apis/... ./cmd/... ./generated/... ./pkg/... ./registry/...

# The integration tests run the server with the race detector too. They take longest, so they start first.
test: build control-plane ## Run the unit tests in full, and the integration tests on a real control plane.
	@echo "Testing $(if $(RACE),with,without) the race detector (about 12 minutes on two cores; 25 the first time)"
	@go build $(RACE) -o "$(TOOLS)/test/" ./cmd/ascendjob-apiserver
	$(WITH_CONTROL_PLANE) NEIGHBOURS= ASCENDJOB_SERVER="$(TOOLS)/test/ascendjob-apiserver" \
		go test $(RACE) -count=1 -timeout=30m $(ARGS) ./test/integration ./...
	@# The race detector is too slow for the random histories and the large outputs. They use one goroutine.
	$(if $(RACE),go test -count=1 -run 'TestRandom|Flood|LongLine' $(ARGS) ./pkg/controller/lifecycle ./pkg/agent/signs)
	go -C hack/image test $(ARGS) ./...
	go -C hack/release test $(ARGS) ./...

# Each test starts its own sandbox. LONG_TESTS are the integration tests that call skipIfRacing.
LONG_TESTS := TestReplicasOnAnExternalEtcd|TestMigration
test-resilience: build control-plane ## Test hostile tenants, old backups, failing disks, failovers and migration.
	$(WITH_CONTROL_PLANE) go test -tags resilience -count=1 -timeout=30m $(ARGS) ./test/resilience ./test/clusterstore
	$(WITH_CONTROL_PLANE) go test -tags resilience -count=1 -timeout=30m -run '^($(LONG_TESTS))$$' $(ARGS) ./test/integration

# The packages mostly wait, so they run side by side. test/bench runs each row of the benchmark at a tiny size.
test-cluster-storage: build control-plane ## Repeat the integration and resilience tests with --storage cluster.
	$(WITH_CONTROL_PLANE) ASCENDJOB_TEST_STORAGE=cluster \
		go test -tags resilience -count=1 -timeout=30m $(ARGS) ./test/integration ./test/resilience ./test/bench

test-python: build control-plane ## Test clients/python on a sandbox. Needs micromamba, or pytest.
	$(WITH_CONTROL_PLANE) hack/python.sh pytest $(ARGS) clients/python

# For pictures: make test-browser ARGS="-screenshots /tmp"
test-browser: ## Test the pages of `kubectl acjob report` in Chromium. Needs no cluster.
	go test -tags browser -count=1 ./test/browser $(ARGS)

# The manager runs only in tests, so it is built without optimization, which is much faster.
kueue: ## Build the Kueue manager that hack/kueue pins. This takes about 4 minutes on two cores, once.
	@go -C hack/kueue build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o "$(TOOLS)/kueue/" tool

test-kueue: build control-plane kueue ## Test the server beside the real Kueue manager, on loopback. Needs Linux.
	$(WITH_CONTROL_PLANE) KUEUE="$(TOOLS)/kueue/kueue" \
		KUEUE_MODULE="$$(go -C hack/kueue list -m -f '{{.Dir}}' sigs.k8s.io/kueue)" \
		go test -tags kueue -count=1 -parallel=10 -timeout=30m $(ARGS) ./test/kueue

# `make test` runs the same scenarios against the simulator.
neighbours: ## Run test/neighbours against the real Volcano scheduler and ClusterD in NEIGHBOURS=DIR.
	@test -n "$(NEIGHBOURS)" -a -x "$(NEIGHBOURS)/vc-scheduler" -a -x "$(NEIGHBOURS)/clusterd" || { \
		echo "Usage: make neighbours NEIGHBOURS=DIR"; \
		echo "DIR must hold two binaries: clusterd, from MindCluster, and vc-scheduler, from Volcano."; \
		echo "Ascend's Volcano plugin must be linked into vc-scheduler, or be a .so file in DIR or DIR/plugins."; \
		echo "The tests need Linux, and root or unprivileged user namespaces. See docs/guides/sandbox.md."; \
		exit 1; } >&2
	@$(MAKE) --no-print-directory build control-plane
	$(WITH_CONTROL_PLANE) NEIGHBOURS="$$(cd "$(NEIGHBOURS)" && pwd)" NEIGHBOURS_LOGS="$(TOOLS)/neighbours" \
		go test -count=1 -timeout=30m -v $(ARGS) ./test/neighbours

compat: build control-plane ## Test the main scenarios and the chart on old and new Kubernetes. Needs micromamba.
	@hack/compat.sh $(KUBERNETES)

e2e: ## Test a release on a real kubelet and containerd. Needs root, and lists what else is missing.
	@hack/e2e.sh $(ARGS)

# For a quick look: make bench ARGS="--rows create,table --pods 256 --runs 1"
bench: build control-plane ## Run the benchmarks of docs/performance.md.
	@go build -o "$(TOOLS)/bench" ./test/bench
	@$(WITH_CONTROL_PLANE) "$(TOOLS)/bench" $(ARGS)

image: ## Build the images of the server and the agent into bin/images, or push them with PUSH=1.
	@hack/image.sh "$(REGISTRY)" "$(TAG)" $(ARCHES)

release: ## Write everything that a site needs into bin/release. Needs VERSION=vX.Y.Z.
	@hack/release.sh "$$VERSION" bin/release $(PLATFORMS)

lint: $(GOLANGCI_LINT) ## Run the linters, which also check line lengths and the direction of imports.
	"$(GOLANGCI_LINT)" run ./...
	cd hack/image && "$(GOLANGCI_LINT)" run ./...
	cd hack/release && "$(GOLANGCI_LINT)" run ./...

lint-python: ## Lint all Python files, and check the package's types. Needs micromamba, or ruff and mypy.
	hack/python.sh ruff check
	hack/python.sh ruff format --diff
	hack/python.sh mypy --strict clients/python/ascendjob

$(GOLANGCI_LINT):
	@echo "Building golangci-lint (about 2 minutes, once)"
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

generate: ## Regenerate the code from apis/, and the plain manifests from the chart.
	@hack/update-codegen.sh
	@hack/update-manifests.sh
	@hack/update-kustomize.sh

verify: ## Check the chart, that generated files are current, and that the Go API is compatible with the release.
	@hack/verify-chart.sh
	@hack/verify-generated.sh
	@hack/verify-api.sh

clean: ## Delete the binaries, the downloaded tools and the data of `make sandbox`.
	rm -rf bin .tools .sandbox
