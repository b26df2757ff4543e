PYTHON ?= python3
UV := .tools/bin/uv
READY := .venv/.ready
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install hooks tidy export reports lab lint style types checks test test-all bench against-autogluon pins

install: $(READY)

hooks: $(READY)
	pre-commit install

# A hook that changes a file counts as failed, so the second pass is the check.
tidy: $(READY)
	pre-commit run --all-files || pre-commit run --all-files

export: $(READY)
	nbdev-export

reports: export
	podium run

lab: $(READY)
	jupyter lab nbs/index.ipynb

lint: style types

style: $(READY)
	tools/check-sync.sh
	ruff check
	ruff format --check
	lint-imports --no-logo

types: $(READY)
	mypy

# Two workers with one thread each: boosters that fight over cores run many times slower.
checks: $(READY)
	OMP_NUM_THREADS=1 PODIUM_NO_CACHE=1 PODIUM_RUNS_DIR=$$(mktemp -d) nbdev-test --n-workers 2 --skip-folder-re '^([_.]|reports$$)'
	OMP_NUM_THREADS=1 pytest -n 2 --dist loadfile

# Without its cache mypy takes minutes on one core, so it runs beside the tests.
test: style
	$(MAKE) -j2 types checks

test-all: test
	pytest -m slow

bench: $(READY)
	python benchmarks/speed.py

against-autogluon: $(READY) .autogluon/.ready
	podium run benchmark -p autogluon .autogluon/bin/python --out reports

pins: $(UV)
	$(UV) pip compile --quiet --universal --upgrade --no-header --no-annotate pyproject.toml --group dev -o constraints.txt

# Any Python can install uv, and uv then finds or fetches the interpreter of .python-version.
$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet 'uv>=0.14'

$(READY): pyproject.toml constraints.txt .python-version | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode --constraints constraints.txt --editable . --group dev
	touch $@

# AutoGluon needs Python 3.13, so it has an environment of its own.
.autogluon/.ready: | $(UV)
	$(UV) venv --quiet --allow-existing --no-project --python 3.13 .autogluon
	$(UV) pip install --quiet --python .autogluon 'autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3'
	touch $@
