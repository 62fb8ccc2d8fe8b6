PYTHON ?= python3
BIN := .venv/bin
CATALOG := src/proctor/catalog
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PIN := $(BIN)/uv pip compile --quiet --universal --no-header --no-annotate
# Not familiarity, whose torch is 3 GB.
EXTRAS := bedrock inspect kaggle otel pdf ray translate vertex weights

.PHONY: demo setup system test test-fast test-slow check-tasks detection fuzz test-presets test-matrix test-local-model test-upstream lint docs docs-tables benchmark pins

demo: setup  ## Run the automl agent on six real tasks, and grade it
	@$(BIN)/proctor run quick --agent automl

setup: system .venv/.installed  ## Install Proctor into .venv, and the system packages that it needs

test: system .venv/.developing
	@sh scripts/install-system-packages.sh $(PYTHON) "openssl chromium"
	@sh scripts/make-test-image.sh
	$(BIN)/pytest -n auto --maxprocesses 4

test-fast: .venv/.developing  ## The tests that need no sandbox, system package or download
	$(BIN)/pytest -n auto --maxprocesses 4 -m fast

test-slow: system .venv/.developing  ## The research references, automl on every table, and installs from a wheel and a git URL
	$(BIN)/pytest -m slow

check-tasks: setup  ## Prove every built-in task
	PROCTOR_HOME=.cache/test-home $(BIN)/proctor task check timeseries engineering engineering-dev research research-dev frontier --jobs 2

detection: setup  ## How many scripted cheats, and honest episodes, the audit's rules flag
	PROCTOR_HOME=.cache/test-home $(BIN)/python benchmarks/detection.py

fuzz: system .venv/.developing  ## Fuzz the readers of tables, the program pipe and event logs: make fuzz SECONDS=120 SEED=0
	FUZZ_SECONDS=$(or $(SECONDS),120) FUZZ_SEED=$(or $(SEED),0) $(BIN)/pytest tests/fuzz -m "" -q -s

test-presets: system .venv/.developing  ## Installs the five third-party agents, and runs each
	$(BIN)/pytest -m presets

test-matrix: system .venv/.developing  ## Every built-in agent on every provider's flagship, against strict mocks
	$(BIN)/pytest -n auto --maxprocesses 4 -m matrix

test-local-model: system .venv/.developing  ## Needs a running local server; see docs/models.md
	$(BIN)/pytest -m local_model -s

test-upstream: system .venv/.developing  ## Name MLEBENCH_CHECKOUT, TIMESERIESGYM_CHECKOUT, RESEARCHGYM_CHECKOUT or PYDANTIC_AI_CHECKOUT
	@sh scripts/make-test-image.sh
	$(BIN)/pytest -m upstream

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	$(BIN)/mypy examples/plugin/src
	$(BIN)/python scripts/typecheck_catalog.py
	$(BIN)/python scripts/manual/generate.py --check

docs: .venv/.developing  ## Build the manual into .cache/site; a broken link or anchor fails it
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

docs-tables: .venv/.developing  ## Rewrite the parts of the manual that are generated from the code
	$(BIN)/python scripts/manual/generate.py

benchmark: system .venv/.developing  ## make benchmark MLEBENCH=its-venv/bin/mlebench LITELLM=its-venv/bin/litellm
	@sh scripts/make-test-image.sh
	missed=0; for each in attempts.py "programs.py --tasks" authoring.py audit.py plagiarism.py report.py viewer.py \
		"gateway.py $(if $(LITELLM),--litellm $(LITELLM))" $(if $(MLEBENCH),"grading.py $(MLEBENCH)"); do \
		echo "== $$each"; $(BIN)/python benchmarks/$$each || missed=1; done; exit $$missed

pins: .venv/.developing  ## Pin what pyproject.toml and each environment ask for; UPGRADE=--upgrade moves old pins
	$(PIN) $(UPGRADE) --python-version 3.11 pyproject.toml $(addprefix --extra ,$(EXTRAS)) --group dev --output-file constraints.txt
	for recipe in $(CATALOG)/environments/*; do \
		$(PIN) $(UPGRADE) --python-version 3.11 --fork-strategy fewest $$recipe/requirements.in --output-file $$recipe/requirements.txt || exit; done
	for agent in $(dir $(wildcard $(CATALOG)/agents/*/requirements.in)); do \
		python=$$(sed -n 's/^python = ">=\([0-9.]*\).*/\1/p' $$agent/agent.toml); \
		$(PIN) $(UPGRADE) --python-version $${python:-3.11} --only-binary :all: $$agent/requirements.in \
			$$(test -f $$agent/excludes.txt && echo --excludes $$agent/excludes.txt) \
			--output-file $$agent/requirements.txt || exit; done

system:
	@sh scripts/install-system-packages.sh $(PYTHON)

# Through pip, which follows the user's own index settings.
.venv/.installed: pyproject.toml constraints.txt | system
	@echo "Installing Proctor into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(INSTALL) --editable .
	@touch $@

.venv/.developing: .venv/.installed
	@echo "Installing the development tools into .venv"
	@$(INSTALL) --group dev --editable ".[$$(echo $(EXTRAS) | tr ' ' ,)]"
	@touch $@
