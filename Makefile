PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench

demo: .venv/ready
	$(BIN)/rnnwa eval specs/a-star-b.yaml aaab --exact
	$(BIN)/rnnwa best-string specs/two-paths.yaml --top 2
	$(BIN)/rnnwa consistency specs/never-halts.yaml

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

bench: .venv/ready
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(SUITES)
