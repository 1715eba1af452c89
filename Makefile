GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

# Checksums, not git's status, so that verify also works with uncommitted changes.
CHECKSUMS := git ls-files -z --cached --others --exclude-standard | xargs -0 cksum 2>/dev/null | sort -k 3

.PHONY: test generate lint verify

test:
	go test ./...

# sqlc needs no C compiler when it is built without cgo.
generate:
	CGO_ENABLED=0 go generate ./...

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
