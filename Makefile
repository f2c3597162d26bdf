PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BIN     ?= bin

BUILD     = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X cortex/lib/version.String=$(VERSION)'
BINARIES  = $(notdir $(wildcard cmd/*))
PLATFORMS = linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
UNITDIR   = $(DESTDIR)$(PREFIX)/share/systemd/user
LIBDIR    = $(DESTDIR)$(PREFIX)/lib/cortex
GOLANGCI  = .tools/bin/golangci-lint
# The hub is Linux only; this is what devices run.
PORTABLE  = ./client/... ./cmd/cortex-client/...

.PHONY: build run clients engines install uninstall test test-windows bench lint clean

build:
	$(BUILD) -o $(BIN)/ ./cmd/...
	@if [ -d $(BIN)/clients ]; then $(MAKE) --no-print-directory clients; fi # devices are updated from there

run: build
	@$(BIN)/cortex init
	@exec $(BIN)/cortex up --greet

clients:
	for p in $(PLATFORMS); do \
		GOOS=$${p%-*} GOARCH=$${p#*-} $(BUILD) -o $(BIN)/clients/$$p/ ./cmd/cortex-client || exit; \
	done

engines:
	scripts/install-engines
	scripts/install-mcp-tools

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin' '$(UNITDIR)'
	install -m 755 $(addprefix $(BIN)/,$(BINARIES)) '$(DESTDIR)$(PREFIX)/bin'
	if [ -d $(BIN)/clients ]; then \
		install -d '$(LIBDIR)' && cp -R --remove-destination $(BIN)/clients '$(LIBDIR)' && chmod -R a+rX '$(LIBDIR)'; \
	fi
	for unit in $(notdir $(wildcard units/*)); do \
		sed 's|@BINDIR@|$(PREFIX)/bin|' units/$$unit >'$(UNITDIR)'/$$unit && chmod 644 '$(UNITDIR)'/$$unit || exit; \
	done

uninstall:
	cd '$(DESTDIR)$(PREFIX)/bin' && rm -f $(BINARIES)
	rm -rf '$(LIBDIR)'
	cd '$(UNITDIR)' && rm -f $(notdir $(wildcard units/*))

# Tests build the binaries themselves, which Go's test cache cannot see.
test:
	if command -v npm >/dev/null; then scripts/install-engines && scripts/install-mcp-tools; fi
	go test -count=1 $(TESTFLAGS) ./...

test-windows:
	scripts/test-windows $(TESTFLAGS)

bench:
	CGO_ENABLED=0 go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 30m ./bench

lint: $(GOLANGCI) engines
	go vet ./...
	GOOS=darwin go vet $(PORTABLE)
	GOOS=windows go vet $(PORTABLE)
	$(GOLANGCI) run ./...
	GOOS=darwin $(GOLANGCI) run $(PORTABLE)
	GOOS=windows $(GOLANGCI) run $(PORTABLE)
	shellcheck .ci/run scripts/* lib/lifecycle/remote/device.sh lib/runner/browser/device.sh
	.tools/engines/bin/node .tools/engines/node_modules/.bin/tsc

$(GOLANGCI):
	GOBIN='$(CURDIR)/.tools/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

clean:
	rm -rf bin .tools
