PYTHON ?= python3
BIN := .venv/bin

# The tests start many processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: chat test gpu-check

chat: .venv/chat
	$(BIN)/askfirst chat

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

gpu-check: .venv/test
	$(BIN)/python benchmarks/gpu_check.py gpu-check.json

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/chat: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/test: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --no-compile -c constraints.txt -e '.[dev]'
	touch $@ .venv/chat
