GO ?= go
TESTFLAGS ?=

.PHONY: build test lint

build:
	$(GO) build -o bin/ ./cmd/vks-airlock

test:
	scripts/test-programs.sh
	$(GO) test -timeout 40m $(TESTFLAGS) ./...

lint:
	scripts/test-programs.sh golangci-lint
	@unformatted=$$(git ls-files -co --exclude-standard '*.go' | xargs gofmt -l); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	$(GO) vet ./...
	.tools/bin/golangci-lint run
