PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# constraints.txt holds the versions that CI tests, resolved for Python 3.11.
PINS = $(shell $(PYTHON) -c 'import sys; print("-c constraints.txt" * (sys.version_info < (3, 12)))')

.PHONY: demo test test-quick test-slow test-oldest-ray lint docs

demo: $(VENV)/.installed
	$(BIN)/python jobs/demo.py
	$(BIN)/raysl fit jobs/digits.yaml --backend ray --overwrite

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

# Some tests of every layer. None starts Ray or a server.
QUICK = core jit engine ensemble storage runs/test_job.py \
	io/test_formats.py io/test_text_tables.py io/test_csv_writer.py \
	data/features data/labels data/test_dataset.py data/media/test_text.py \
	learners/neighbors learners/trees learners/test_closed_forms.py \
	methods/cobc methods/em methods/auto/test_parts.py methods/test_extend.py \
	contracts/test_every_method.py contracts/test_checks.py release/test_interface.py \
	workflows/evaluate/test_splitter.py workflows/evaluate/test_evaluate.py \
	workflows/sweep/test_space.py workflows/predict backends/test_contract.py cli/test_fit.py

test-quick: $(VENV)/.installed-dev
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile -m "not ray and not s3" \
		$(addprefix tests/,$(QUICK))

test-oldest-ray: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --no-deps --upgrade --target $(VENV)/oldest-ray ray==2.49.0
	PYTHONPATH=$(abspath $(VENV))/oldest-ray $(BIN)/pytest --numprocesses 2 --dist loadfile \
		tests/backends tests/faults/test_lost_workers.py tests/faults/test_lost_driver.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict --quiet

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "raysl needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet $(PINS) -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet $(PINS) -e '.[dev]'
	touch $@ $(VENV)/.installed
