LINT_VERSION := 2.16.0
LINT         := .cache/golangci-lint-$(LINT_VERSION)/golangci-lint

# PKG narrows test and lint. BENCH passes flags: make bench BENCH=-help
PKG   ?= ./...
BENCH ?=

.PHONY: build dist test-dist up down demo test test-slow test-large test-matrix test-outage test-java soak chaos lint bench bench-stand-ins have-go

build: have-go
	go build -o bin/lifeboat ./cmd/lifeboat

# The archives and their checksums go to dist/.
VERSION   ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

dist: have-go
	deploy/dist.sh "$(VERSION)" $(PLATFORMS)

# Installs from the archive, from a clone of HEAD and by the Dockerfile's build step. It needs Linux with systemd-analyze.
test-dist: dist
	go test -count=1 -timeout 20m -tags dist -run Dist ./test/install -args -version "$(VERSION)" -platforms "$(PLATFORMS)"

up demo: build
	@go run ./test/cmd/stack $@

down: have-go
	@go run ./test/cmd/stack down

# Most packages start their own servers, so only a few run at once. Those under test/ run
# lifeboat as other processes, where the race detector would see nothing of it.
# The clusters of test/topology need the machine to themselves.
TEST = go test -vet=off -p 2 -parallel 2 -timeout 30m

# test leaves out the tests named Slow, and test-slow runs those alone.
test:      CHOSEN = -skip ^TestSlow
test-slow: CHOSEN = -run ^TestSlow

test test-slow: have-go
	@go list $(PKG) >/dev/null
	go list $(PKG) | grep -v /lifeboat/test/ | xargs -r $(TEST) $(CHOSEN) -race
	go list $(PKG) | grep /lifeboat/test/ | grep -v /test/topology | xargs -r $(TEST) $(CHOSEN)
	go list $(PKG) | grep /test/topology | xargs -r $(TEST) $(CHOSEN)

# SOAK is how long to go on starting random histories, and SEED is the first of them.
SOAK ?= 30m
SEED ?= $(shell date +%s)

soak: have-go
	go test -count=1 -v -timeout 0 ./test/history -args -steps 200 -soak $(SOAK) -seed $(SEED)

# CHAOS passes flags: make chaos CHAOS=-help
CHAOS ?=

chaos: have-go
	@go run ./test/cmd/chaos $(CHAOS)

# Needs about 20 GB of memory and 15 GB of disk.
test-large: have-go
	go test -count=1 -v -timeout 2h -tags large -run Large ./test/fidelity

# Every supported release of MongoDB, then pairs of them, upgrades and the balancer.
MONGODB ?= 6.0 7.0 8.0 8.3
MATRIX   = go test -count=1 -parallel 2 -timeout 30m -tags matrix ./test/topology

test-matrix: have-go
	@failed=; for release in $(MONGODB); do \
		echo "MongoDB $$release"; $(MATRIX) -skip Across -args -mongodb $$release || failed=1; \
		go test -count=1 ./source/changes -args -mongodb $$release || failed=1; \
	done; $(MATRIX) -run Across && go test -count=1 -tags matrix -run Clusters ./test/recovery && test -z "$$failed"

# Compares the answers of Kafka Connect and lifeboat while Kafka is away.
test-outage: have-go
	go test -count=1 -tags outage -run WithoutKafka ./test/compat

# The slower tests of the stand-ins for Java's connectors.
test-java: have-go
	go test -count=1 -p 1 -timeout 30m -tags java ./test/mongosource ./test/mirrormaker

# The tags of the tests that `make test` leaves out.
TAGS := dist,java,large,matrix,outage,scale

lint: have-go $(LINT)
	go vet -tags $(TAGS) $(PKG)
	$(LINT) run --build-tags $(TAGS) $(PKG)

bench: build
	@go run ./test/bench $(BENCH)

# Records per CPU second of Java's connectors and of ours.
bench-stand-ins: have-go
	go test -p 1 -tags java -run '^$$' -bench . -benchtime 1x -timeout 30m ./test/mongosource ./test/mongosink ./test/mirrormaker

have-go:
	@command -v go >/dev/null || { echo "go is not on PATH: install Go 1.27 or later from https://go.dev/dl" >&2; exit 1; }

# A linter can read only the releases of Go up to the one that built it, so it is built here.
$(LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
