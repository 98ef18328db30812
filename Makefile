GOLANGCI_LINT_VERSION := v2.15.0

TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
# What the sandbox and the tests run: links to the control plane, wherever it was found.
WITH_CONTROL_PLANE := KUBEBUILDER_ASSETS="$(TOOLS)/kubernetes"
# The race detector needs a C compiler.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# `make image` writes tarballs to bin/images, or with PUSH=1 pushes to REGISTRY.
REGISTRY := ascendjob.local
TAG := dev
ARCHES := amd64 arm64

KUBERNETES := 1.17 1.25 newest

.PHONY: build demo sandbox test test-resilience neighbours compat e2e bench image lint generate verify control-plane clean

build:
	@echo "Building bin/ (about 4 minutes on two cores the first time, then seconds)"
	@go build -o bin/ ./cmd/ascendjob-apiserver ./cmd/ascendjob-sandbox
	@go build -ldflags='-s -w' -o bin/ ./cmd/kubectl-acjob
	@CGO_ENABLED=0 go build -ldflags='-s -w' -o bin/ ./cmd/ranktable-agent

control-plane:
	@hack/control-plane.sh "$(TOOLS)/kubernetes"

demo: build control-plane
	@$(WITH_CONTROL_PLANE) hack/demo.sh

# For example: make sandbox ARGS="--nodes 4 --hardware a2,a3"
sandbox: build control-plane
	@echo 'For a kubectl that is new enough: export PATH="$(TOOLS)/kubernetes:$$PATH"'
	@$(WITH_CONTROL_PLANE) bin/ascendjob-sandbox --dir .sandbox $(ARGS)

# The integration tests run the server with the race detector too.
test: build control-plane
	@echo "Testing $(if $(RACE),with,without) the race detector (about 9 minutes on two cores; 18 the first time)"
	@go build $(RACE) -o "$(TOOLS)/test/" ./cmd/ascendjob-apiserver
	$(WITH_CONTROL_PLANE) NEIGHBOURS= ASCENDJOB_SERVER="$(TOOLS)/test/ascendjob-apiserver" go test $(RACE) -count=1 -timeout=30m $(ARGS) ./...
	@# Ten thousand histories take too long under the race detector, and have one goroutine.
	$(if $(RACE),go test -count=1 -run TestRandomHistories $(ARGS) ./pkg/controller/lifecycle)
	go -C hack/image test $(ARGS) ./...

# Hostile tenants, old backups and bad disks. Each test has a sandbox of its own.
test-resilience: build control-plane
	$(WITH_CONTROL_PLANE) go test -tags resilience -count=1 -timeout=30m $(ARGS) ./test/resilience

# The scenarios of test/neighbours, beside the real scheduler and ClusterD. `make test` runs them beside the simulator.
neighbours:
	@test -n "$(NEIGHBOURS)" -a -x "$(NEIGHBOURS)/vc-scheduler" -a -x "$(NEIGHBOURS)/clusterd" || { \
		echo "Usage: make neighbours NEIGHBOURS=DIR"; \
		echo "DIR must hold two binaries: clusterd, from MindCluster, and vc-scheduler, from Volcano."; \
		echo "Ascend's Volcano plugin must be linked into vc-scheduler, or be a .so file in DIR or DIR/plugins."; \
		echo "The tests need Linux, and root or unprivileged user namespaces. See docs/guides/sandbox.md."; \
		exit 1; } >&2
	@$(MAKE) --no-print-directory build control-plane
	$(WITH_CONTROL_PLANE) NEIGHBOURS="$$(cd "$(NEIGHBOURS)" && pwd)" NEIGHBOURS_LOGS="$(TOOLS)/neighbours" \
		go test -count=1 -timeout=30m -v $(ARGS) ./test/neighbours

# The main path and the chart on old and new clusters. It needs micromamba.
compat: build control-plane
	@hack/compat.sh $(KUBERNETES)

# A real kubelet and real containers. It needs root, and says what else it lacks.
e2e:
	@hack/e2e.sh $(ARGS)

# For a quick look: make bench ARGS="--rows create,table --pods 256 --runs 1"
bench: build control-plane
	@go build -o "$(TOOLS)/bench" ./test/bench
	@$(WITH_CONTROL_PLANE) "$(TOOLS)/bench" $(ARGS)

image:
	@hack/image.sh "$(REGISTRY)" "$(TAG)" $(ARCHES)

lint: $(GOLANGCI_LINT)
	"$(GOLANGCI_LINT)" run ./...
	cd hack/image && "$(GOLANGCI_LINT)" run ./...

$(GOLANGCI_LINT):
	@echo "Building golangci-lint (about 2 minutes, once)"
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

generate:
	@hack/update-codegen.sh
	@hack/update-manifests.sh

verify:
	@hack/verify-chart.sh
	@hack/verify-generated.sh

clean:
	rm -rf bin .tools .sandbox
