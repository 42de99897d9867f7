PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest

.PHONY: demo test test-extras test-oldest docs bench

demo: .venv/ready
	$(BIN)/rnnwa best-string specs/noisy-word.yaml --compare
	$(BIN)/rnnwa consistency specs/never-halts.yaml
	$(BIN)/rnnwa simulate specs/busy-beaver.yaml

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto

# The tests against PyTorch, transformers and other tools. One downloads distilgpt2, or says why it is skipped.
test-extras: .venv/extras
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -rs tests/extras

# The tests on the oldest dependencies that pyproject.toml admits. Those have wheels for Python 3.11 and 3.12.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/pip install --quiet uv pytest pytest-xdist
	$(OLDEST)/bin/uv pip install --python $(OLDEST) --resolution lowest-direct --editable '.[plot]'
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest -q -n auto

docs: .venv/ready
	$(BIN)/python docs/generate_commands.py

bench: .venv/ready
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(SUITES)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/extras: .venv/ready tests/extras/requirements.txt
	$(BIN)/pip install --quiet --requirement tests/extras/requirements.txt --editable '.[transformers]'
	touch $@
