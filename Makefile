# Every target installs what it needs into VENV. `make` alone lists them.
SHELL := bash
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(abspath $(VENV))/bin
CLASS_ARCHIVE := $(VENV)/spark-classes.jsa
export PATH := $(BIN):$(PATH)

UV := $(shell command -v uv)
COMPILE_BYTECODE ?= --compile-bytecode
INSTALL := $(if $(UV),$(UV) pip install $(COMPILE_BYTECODE) --python "$(BIN)/python","$(BIN)/python" -m pip install) --quiet -c constraints.txt

.DEFAULT_GOAL := help
.PHONY: help install install-dev java demo test test-all spark-classes lint docs wheel-check bench

help:
	@grep -h '^[a-z-]*:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /:/' | awk -F: '{printf "make %-14s %s\n", $$1, $$2}'

install: $(VENV)/.installed  ## Install honspark
install-dev: $(VENV)/.installed-dev  ## Also install Airflow, the browser driver and the tools for tests

demo: java install  ## Crawl three fictional sites on loopback, score them on Spark and print the verdicts
	@python examples/serve.py honspark check --engine spark --delay 0 --warehouse .demo
	@echo
	@echo "Next: $(VENV)/bin/honspark query --warehouse .demo 'SELECT site, trust, missing FROM current_sites'"

# The tests start many short processes and databases. These settings spare them page faults.
test test-all: export GLIBC_TUNABLES = glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=8192:glibc.malloc.top_pad=0x1000000:glibc.malloc.trim_threshold=0x10000000:glibc.malloc.mmap_threshold=0x2000000
RUN_TESTS = JAVA_TOOL_OPTIONS="$$JAVA_TOOL_OPTIONS -XX:SharedArchiveFile='$(abspath $(CLASS_ARCHIVE))'" \
  pytest -n 2 --dist loadgroup --no-loadscope-reorder
test: spark-classes  ## Run the tests, except those marked slow
	$(RUN_TESTS) -m "not slow" $(PYTEST)
test-all: spark-classes  ## Run every test; PYTEST='-m slow' selects those that `test` leaves out
	$(RUN_TESTS) $(PYTEST)

# The tests start many JVMs. An archive of Spark's classes halves each start, and a JVM ignores one that is stale.
spark-classes: $(CLASS_ARCHIVE)
$(CLASS_ARCHIVE): $(VENV)/.installed-dev | java
	@rm -f $@
	@SPARK_SUBMIT_OPTS="-XX:ArchiveClassesAtExit=$@ -XX:TieredStopAtLevel=1 -XX:+UseSerialGC" SPARK_LOCAL_IP=127.0.0.1 \
	  spark-submit --master 'local[1]' tests/support/sample_spark_job.py >$@.log 2>&1 || echo "No class archive: see $@.log" >&2

lint: install-dev  ## Check style, types and the direction of imports
	ruff check .
	ruff format --check .
	mypy
	lint-imports

docs: install  ## Regenerate docs/columns.md and docs/settings.md from the code
	python -m honspark.settings > docs/settings.md
	python -m honspark.warehouse.reference > docs/columns.md

wheel-check: java $(VENV)/pyvenv.cfg  ## Install the wheel outside the checkout, and run check and a Spark job from it
	PYTHON=$(BIN)/python .ci/wheel

ARCHIVES ?= $(DATA)/web
bench: java install-dev  ## Time scoring on ARCHIVES beside the alternatives, and plot it in build/bench
	python -m benchmarks.scoring $(ARCHIVES) $(if $(PEERS),--peers $(PEERS)) --out build/bench $(BENCH)

java:
	@"$(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java" -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || { \
	  echo "Spark needs Java 17 or later. Install it with one of these, or point JAVA_HOME at it:"; \
	  echo "  sudo apt install default-jre-headless          # Debian 12, Ubuntu 24.04"; \
	  echo "  sudo dnf install java-21-openjdk-headless      # Fedora, RHEL"; \
	  echo "  brew install --cask temurin@21                 # macOS"; exit 1; } >&2

# If PYTHON is missing or is another version, uv finds or downloads the right one.
$(VENV)/pyvenv.cfg: .python-version
	@PATH=$${PATH#"$(BIN):"}; \
	if [[ $$($(PYTHON) --version 2>&1) == "Python $(PYTHON_VERSION)."* ]] && \
	  $(PYTHON) -m venv --clear $(VENV); then exit; fi; \
	$(if $(UV),,python3 -m venv build/uv && build/uv/bin/pip install --quiet uv &&) \
	$(or $(UV),build/uv/bin/uv) venv --quiet --clear --seed --python $(PYTHON_VERSION) $(VENV) || { rm -f $@; \
	  echo "honspark needs Python $(PYTHON_VERSION). Install it or uv, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python" >&2; exit 1; }

$(VENV)/.installed: pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	@echo "Installing honspark into $(VENV). The first time takes a few minutes." >&2
	@$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	@echo "Installing honspark, Airflow and the test tools into $(VENV). The first time takes a few minutes." >&2
	@$(INSTALL) -e '.[dev,airflow,render,semantic]'
	@touch $@ $(VENV)/.installed

include airflow.mk
include model.mk
