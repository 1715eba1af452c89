GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

# Checksums, not git's status, so that verify also works with uncommitted changes.
CHECKSUMS := git ls-files -z --cached --others --exclude-standard | xargs -0 cksum 2>/dev/null | sort -k 3

VERSION = $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: test race build generate lint verify release

test:
	go test ./...

# The worker's code runs in the chaos tests, which build their replicas with the detector too.
race:
	go test -race -short -vet=off ./internal/e2e/chaos ./internal/worker ./internal/store

build:
	go build -o bin/ ./cmd/...

generate:
	go generate ./...

lint:
	$(GOLANGCI_LINT) run ./...
	go vet ./...

# Fails if a module file is untidy or generating changes anything.
verify:
	go mod tidy -diff
	go -C tools mod tidy -diff
	@git rev-parse --git-dir >/dev/null
	@before=$$(mktemp) && trap 'rm -f "$$before"' EXIT && \
	$(CHECKSUMS) >"$$before" && \
	$(MAKE) --no-print-directory generate && \
	if ! $(CHECKSUMS) | diff "$$before" -; then \
		echo "Generated code was stale. It is now up to date: commit the files above." >&2; exit 1; \
	fi

# Writes an archive of both programs for each platform, and their checksums, to dist/.
# Docs and manifests come from the commit, since deploy/ may hold untracked secrets.
release:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=tenantry_$(VERSION)_$${os}_$${arch}; \
		echo "$$name"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -buildvcs=true -ldflags "-s -w -X main.version=$(VERSION)" \
			-o "dist/$$name/" ./cmd/server ./cmd/tenantry; \
		git archive HEAD README.md docs deploy | tar -x -C "dist/$$name"; \
		if [ "$$os" = windows ]; then (cd dist && zip -qr "$$name.zip" "$$name"); \
		else tar -C dist -czf "dist/$$name.tar.gz" "$$name"; fi; \
		rm -r "dist/$$name"; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) tenantry_* >SHA256SUMS
