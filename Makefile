PALISADE := $(CURDIR)/target/release/palisade
TOOLS := $(CURDIR)/target/tools
GUESTS := --package 'palisade-agent-*' --package palisade-sdk --package palisade-test-guests
PROCESSORS := x86_64 aarch64
MACOS := x86_64-apple-darwin
FUZZ_TARGETS := patches codex journal state
FUZZ_SECONDS := 600

.PHONY: build demo quick test lint bench parity mutants servers fuzz dist installs check-macos tools wasm-target

build: wasm-target
	cargo build --release --locked

# Reviews the example repository, or the one at REPO, with any flags in ARGS.
# A blocked review exits 1, which here is no failure. It uses the dev profile, which builds in half the time.
demo: PALISADE := $(CURDIR)/target/debug/palisade
demo: wasm-target
	cargo build --locked
ifdef REPO
	@cd "$(REPO)" && { "$(PALISADE)" review --fix $(ARGS) || test $$? -eq 1; }
else
	@shop=$$(mktemp -d) && trap 'rm -rf "$$shop"' EXIT && examples/shop/create.sh "$$shop" && \
	  cd "$$shop" && { "$(PALISADE)" review --base main --fix $(ARGS) || test $$? -eq 1; }
endif

# The unit tests, but for the slow comparison with `git apply`. ONLY=text runs those whose names have that text.
quick: wasm-target
	cargo test --locked --lib -- --quiet --skip against_git $(ONLY)

# The tools of the tests are fetched meanwhile.
test: wasm-target
	tests/setup.sh "$(TOOLS)" & cargo test --locked --no-run && wait $$!
	cargo test --locked --no-fail-fast
	cargo test --locked --profile guest --target-dir target/guests --package palisade-sdk

lint: wasm-target tools
	cargo fmt --all --check
	python3 tests/imports.py
	cargo clippy --locked --all-targets -- --deny warnings
	cargo clippy --locked --profile guest --target wasm32-wasip2 --target-dir target/guests --all-targets $(GUESTS) -- --deny warnings
	"$(TOOLS)/venv/bin/ruff" check
	"$(TOOLS)/venv/bin/ruff" format --check
	"$(TOOLS)/venv/bin/mypy"
	node_modules/.bin/prettier --check --log-level=warn --print-width=120 '{guest-sdk,runtime,tests}/**/*.{ts,js,mjs,cjs}'
	node_modules/.bin/eslint
	node_modules/.bin/tsc

# With REPO, also compares that repository's last 100 commits with what git lists.
bench: build tools
	tests/bench/setup.sh "$(TOOLS)/peers"
	"$(PALISADE)" runner install python
	bwrap --dev-bind / / --unshare-net python3 tests/bench/review.py "$(PALISADE)" "$(TOOLS)"
	"$(PALISADE)" runner install javascript
	python3 tests/bench/large_inputs.py "$(PALISADE)" "$(TOOLS)"
	cargo bench --locked --bench start --bench service
	python3 tests/bench/parity.py "$(PALISADE)" "$(TOOLS)" Python
ifdef REPO
	python3 tests/bench/history.py "$(PALISADE)" "$(REPO)"
endif

parity: build tools
	python3 tests/bench/parity.py "$(PALISADE)" "$(TOOLS)"
	python3 tests/bench/applications.py "$(PALISADE)" "$(TOOLS)"

# Under each back end in turn. ARGS may choose projects or a sample, as in ARGS='Python --sample 80'.
mutants: build tools
	python3 tests/bench/mutants.py "$(PALISADE)" "$(TOOLS)" $(ARGS)
	python3 tests/bench/mutants.py "$(PALISADE)" "$(TOOLS)" $(ARGS) --native

# Reviews through llama.cpp and LiteLLM, which are too large to fetch for every run of the tests.
servers: wasm-target tools
	test -x "$(TOOLS)/servers/llama/bin/llama-server" || \
	  micromamba create --yes --quiet --prefix "$(TOOLS)/servers/llama" --channel conda-forge 'llama.cpp=9222=cpu*'
	python3 -m venv "$(TOOLS)/servers/litellm"
	"$(TOOLS)/servers/litellm/bin/pip" install --quiet 'litellm[proxy]==1.100.0'
	cargo test --locked --test e2e real_servers -- --ignored --nocapture

# Inputs that fail are kept in fuzz/artifacts. The lock file gives it the program's own versions.
fuzz: export PATH := $(CURDIR)/target/cargo-fuzz/bin:$(PATH)
fuzz:
	command -v cargo-fuzz || cargo install cargo-fuzz --locked --root target/cargo-fuzz
	test fuzz/Cargo.lock -nt Cargo.lock || cp Cargo.lock fuzz/Cargo.lock
	for target in $(FUZZ_TARGETS); do \
	  mkdir -p fuzz/corpus/$$target && \
	  cargo fuzz run --sanitizer none --codegen-units 16 $$target fuzz/corpus/$$target fuzz/seeds/$$target -- \
	    -dict=fuzz/dictionaries/$$target -max_total_time=$(FUZZ_SECONDS) -timeout=20 || exit; \
	done

# PROCESSORS=x86_64 leaves the other one out.
dist: wasm-target
	packaging/dist.sh $(PROCESSORS)

# Installs each package that `make dist` wrote, and verifies the example's fix with it.
installs:
	python3 -m venv "$(TOOLS)/installers"
	"$(TOOLS)/installers/bin/pip" install --quiet pipx==1.7.1 uv==0.9.5
	python3 tests/bench/installs.py target/dist "$(TOOLS)/installers"

# Checks that the program compiles for macOS. Nothing is linked, so its parts in C need no compiler for that system.
check-macos: wasm-target
	@test -d "$$(rustc --print target-libdir --target $(MACOS))" || rustup target add $(MACOS)
	CC_$(subst -,_,$(MACOS))="$(CURDIR)/tests/empty-cc.sh" AR_$(subst -,_,$(MACOS))=ar \
	  cargo clippy --locked --target $(MACOS) --bins --test escape -- --deny warnings

tools:
	tests/setup.sh "$(TOOLS)"

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2
