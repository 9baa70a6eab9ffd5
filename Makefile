LINT_VERSION := 2.12.2
LINT_HOME    := .cache/golangci-lint-$(LINT_VERSION)
LINT         := $(LINT_HOME)/bin/golangci-lint
CONDA         = $(shell command -v micromamba || command -v mamba || command -v conda)

# PKG narrows test and lint. BENCH passes flags: make bench BENCH=-help
PKG   ?= ./...
BENCH ?=

.PHONY: build up down demo test lint bench have-go

build: have-go
	go build -o bin/lifeboat ./cmd/lifeboat

up demo: build
	@go run ./test/cmd/stack $@

down: have-go
	@go run ./test/cmd/stack down

# Most packages start their own servers, so only a few run at once.
test: have-go
	go test -p 2 -parallel 2 -timeout 20m $(PKG)

lint: have-go $(LINT)
	go vet $(PKG)
	$(LINT) run $(PKG)

bench: build
	@go run ./test/bench $(BENCH)

have-go:
	@command -v go >/dev/null || { echo "go is not on PATH: install Go 1.26 or later from https://go.dev/dl" >&2; exit 1; }

$(LINT):
	@test -n "$(CONDA)" || { echo "micromamba, mamba or conda is not on PATH: install one of them to fetch golangci-lint" >&2; exit 1; }
	$(CONDA) create --yes --quiet --prefix "$(CURDIR)/$(LINT_HOME)" --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION)
