PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test test-executorch lint wheel-check firmware-check nightly baseline

run: .venv/.installed
	$(BIN)/ethosu-dse run sweeps/u55.yaml

test: .venv/.installed-dev .venv-tosa/.installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

test-executorch: .venv-executorch/.installed
	.venv-executorch/bin/python .ci/executorch_check.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check:
	$(PYTHON) .ci/wheel_check.py

firmware-check: .venv/.installed-dev
	$(BIN)/pytest .ci/firmware_check.py

nightly: .venv/.installed-dev
	$(BIN)/ethosu-dse run sweeps/nightly.yaml --verify --keep-programs
	$(BIN)/ethosu-dse compare results/baseline results/nightly --markdown results/nightly.md --junit results/nightly.xml

baseline: .venv/.installed-dev
	$(BIN)/ethosu-dse run sweeps/nightly.yaml --verify --out results/new-baseline
	$(BIN)/ethosu-dse compare results/baseline results/new-baseline --accept

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	$(BIN)/python -m compileall -q compiler dse
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	$(BIN)/python -m compileall -q compiler dse
	touch $@ .venv/.installed

# The TOSA reference model pins versions that clash with ours, so it gets an environment of its own.
# Where it has no wheel, its tests are skipped; with CI=true they fail.
.venv-tosa/.installed:
	$(PYTHON) -m venv .venv-tosa
	.venv-tosa/bin/python -m pip install --quiet --disable-pip-version-check --only-binary tosa-tools \
		tosa-tools==2026.11.0 && touch $@ || rm -rf .venv-tosa

# ExecuTorch pins its own NumPy and Vela, so constraints.txt does not apply. Our extras must install beside it.
.venv-executorch/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-executorch
	.venv-executorch/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		torch==2.13.0 'executorch[ethos-u]==1.5.1' --editable '.[dask,vela]'
	touch $@
