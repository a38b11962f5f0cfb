# Everything builds in the release profile, so that wasmtime is compiled once.
PALISADE := $(CURDIR)/target/release/palisade
TOOLS := $(CURDIR)/target/tools
GUESTS := --package 'palisade-agent-*' --package palisade-sdk --package palisade-test-guests

.PHONY: build demo test lint bench tools wasm-target

build: wasm-target
	cargo build --release --locked

# Reviews the example repository, or the one at REPO, with any flags in ARGS.
# A blocked review exits 1, which here is no failure.
demo: build
ifdef REPO
	@cd "$(REPO)" && { "$(PALISADE)" review --fix $(ARGS) || test $$? -eq 1; }
else
	@shop=$$(mktemp -d) && trap 'rm -rf "$$shop"' EXIT && examples/shop/create.sh "$$shop" && \
	  cd "$$shop" && { "$(PALISADE)" review --base main --fix $(ARGS) || test $$? -eq 1; }
endif

test: wasm-target tools
	cargo test --release --locked --no-fail-fast -- $$(test -x "$(TOOLS)/ollama/bin/ollama" || echo --skip ollama::)
	cargo test --locked --profile guest --target-dir target/guests --package palisade-sdk

lint: wasm-target tools
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- --deny warnings
	cargo clippy --locked --profile guest --target wasm32-wasip2 --target-dir target/guests --all-targets $(GUESTS) -- --deny warnings
	"$(TOOLS)/venv/bin/ruff" check
	"$(TOOLS)/venv/bin/ruff" format --check
	"$(TOOLS)/venv/bin/mypy"

# With REPO, also compares that repository's last 100 commits with what git lists.
bench: build
	python3 tests/bench/review.py "$(PALISADE)"
ifdef REPO
	python3 tests/bench/history.py "$(PALISADE)" "$(REPO)"
endif

tools:
	tests/setup.sh "$(TOOLS)"

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2
