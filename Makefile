# Every target sets up what it needs in .venv. The machine needs only Python 3.11+, Rust and make.

PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
INSTALL := $(BIN)/python -m pip install
MODEL_VENV := .venv-model
FUZZERS := --manifest-path fuzz/Cargo.toml
CATALOGS := python/digline/locales
export PIP_CONSTRAINT := requirements.lock
export PIP_QUIET := 1

PROFILE := release
quick: PROFILE := quick
test lint quick: EXTRAS := --extras anthropic,bedrock,dask,mcp,openai,view

.PHONY: demo real-model test quick lint format docs bench fuzz build wheel lock locales clean

demo: build ## Run, promote, break, and watch the gate turn red
	PATH="$(BIN):$$PATH" $(BIN)/python examples/quickstart/demo.py

real-model: build $(MODEL_VENV)/.installed ## The same on a local model; downloads several GB
	$(BIN)/python examples/local_model/walkthrough.py $(MODEL_VENV)/bin/transformers

test: build $(VENV)/.test ## The Rust and the Python tests
	cargo test --locked
	$(BIN)/pytest -q -n auto

quick: build $(VENV)/.test ## An unoptimized build and the tests not marked slow; or TESTS=path
	cargo test --locked --lib -q
	$(BIN)/pytest -q -n auto $(or $(TESTS),-m "not slow")

lint: build $(VENV)/.test $(VENV)/.lint fuzz/Cargo.lock ## Formatting, lints, types, stubs and import contracts
	cargo fmt --check
	cargo fmt --check $(FUZZERS)
	PYO3_PYTHON=$(BIN)/python cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo clippy $(FUZZERS) --target-dir target -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --concise digline._native
	$(BIN)/lint-imports

format: $(VENV)/.lint
	cargo fmt
	cargo fmt $(FUZZERS)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

docs: build $(VENV)/.docs ## The manual as a site, in site/. A broken link fails it
	PATH="$(BIN):$$PATH" $(BIN)/mkdocs build

bench: build ## The core under criterion, then the commands as whole processes
	cargo bench --locked
	$(BIN)/python benches/commands.py

fuzz: FUZZ_SECONDS ?= 600
fuzz: fuzz/Cargo.lock ## Each parser under cargo-fuzz, starting from the compatibility store
	for parser in document register; do \
		mkdir -p fuzz/corpus/$$parser && \
		RUSTC_BOOTSTRAP=1 cargo fuzz run --sanitizer none -O -a $$parser fuzz/corpus/$$parser tests/compatibility \
			-- -max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=1024 || exit; \
	done

build: $(VENV)/.build ## The extension in release mode, installed in .venv
	VIRTUAL_ENV=$(CURDIR)/$(VENV) $(BIN)/maturin develop --profile $(PROFILE) --locked --quiet $(EXTRAS)
	$(BIN)/python -m compileall -q python

wheel: $(VENV)/.build
	$(BIN)/maturin build --release --locked --interpreter $(BIN)/python --out dist

lock: $(VENV)/.build ## Pin every Python dependency anew
	$(INSTALL) uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --all-extras --group test --group lint --group docs --group plugins \
		--output-file requirements.lock

locales: ## Bring the catalogs up to date with the source, and compile them
	$(BIN)/pybabel -q extract -k say -k count:1,2 --no-location --sort-output --project digline-rs \
		-F pyproject.toml -o $(VENV)/digline.pot python
	$(BIN)/pybabel -q update -D digline -d $(CATALOGS) -i $(VENV)/digline.pot \
		--no-fuzzy-matching --ignore-obsolete --ignore-pot-creation-date
	$(BIN)/pybabel -q compile -D digline -d $(CATALOGS)

clean:
	rm -rf $(VENV) $(MODEL_VENV) dist site target python/digline/_native.*.so

fuzz/Cargo.lock: Cargo.lock
	cp $< $@

$(MODEL_VENV)/.installed:
	$(PYTHON) -m venv $(MODEL_VENV)
	$(MODEL_VENV)/bin/python -m pip install --no-compile "transformers[serving]>=5"
	touch $@

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"
	touch $@

# A dependency group of pyproject.toml.
$(VENV)/.%: pyproject.toml requirements.lock $(VENV)/.created
	$(INSTALL) --group $*
	touch $@
