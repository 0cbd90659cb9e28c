GO ?= go
TESTFLAGS ?=

.PHONY: build demo test lint

build:
	$(GO) build -o bin/ ./cmd/vks-airlock

demo: build
	$(GO) run ./internal/dev/demo bin/vks-airlock

test:
	scripts/test-programs.sh
	$(GO) test -timeout 40m $(TESTFLAGS) ./...

# Runs the Harbor contract suite against the Harbor that HARBOR_URL, HARBOR_USERNAME and HARBOR_PASSWORD name.
.PHONY: test-harbor
test-harbor:
	scripts/test-programs.sh
	$(GO) test -count=1 -timeout 40m -run '^TestHarbor' $(TESTFLAGS) ./cmd/vks-airlock -real-harbor

LESS_GC = GOGC=400 GOMEMLIMIT=3GiB
# Cluster API compiles in less time without optimisation. The linter gets the same flags, so that it compiles only once.
CLUSTER_API_ENV = $(LESS_GC) GOFLAGS="$$($(GO) env GOFLAGS) '-gcflags=all=-N -l -dwarf=false' -gcflags=std="

# Holds the gates to Cluster API's real controllers. Each cluster mostly waits, so more run at once than there are cores.
.PHONY: test-controllers
test-controllers:
	scripts/test-programs.sh etcd kube-apiserver
	$(CLUSTER_API_ENV) $(GO) -C tools/clusterapi build -ldflags=-w -o "$(CURDIR)/.tools/clusterapi" .
	$(LESS_GC) $(GO) test -tags controllers -count=1 -parallel 8 -timeout 40m $(TESTFLAGS) ./internal/dev/controllers

lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache
lint:
	scripts/test-programs.sh golangci-lint
	@unformatted=$$(git ls-files -co --exclude-standard '*.go' | xargs gofmt -l); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	$(GO) vet -tags controllers ./...
	.tools/bin/golangci-lint run --build-tags controllers
	cd tools/clusterapi && $(CLUSTER_API_ENV) ../../.tools/bin/golangci-lint run

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)
PLATFORMS ?= linux/amd64 linux/arm64 windows/amd64 darwin/arm64

.PHONY: install dist docs

# Installs into $(PREFIX)/bin if PREFIX is given, else where go install does.
install:
	CGO_ENABLED=0 $(if $(PREFIX),GOBIN="$(abspath $(DESTDIR)$(PREFIX))/bin") $(GO) install -trimpath -buildvcs=false \
		-ldflags '-s -w -X main.version=$(VERSION) -X main.commit=$(COMMIT)' ./cmd/vks-airlock

dist:
	rm -rf dist
	$(GO) run ./internal/dev/dist -go '$(GO)' -version '$(VERSION)' -commit '$(COMMIT)' -epoch $(SOURCE_DATE_EPOCH) $(PLATFORMS)

docs:
	UPDATE_DOCS=1 $(GO) test -count=1 -run 'TestCommandReference|TestGoldenOutputs' ./cmd/vks-airlock
	UPDATE_DOCS=1 $(GO) test -count=1 -run TestGeneratedFiles ./upgrade

.PHONY: bench bench-transfer bench-gates

bench: bench-transfer bench-gates

bench-transfer:
	scripts/test-programs.sh
	$(GO) test -run '^$$' -bench . -benchtime 1x -timeout 90m ./internal/dev/bench

bench-gates:
	scripts/test-programs.sh
	$(GO) test -run '^$$' -bench BenchmarkGates -benchtime 3x -timeout 60m ./upgrade
