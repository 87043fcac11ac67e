PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint gpu-check

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[synth,serve,dev]"
	touch $@

demo: install
	$(BIN)/python train.py output_dir=runs/demo overwrite=true
	$(BIN)/suc predict model_dir=runs/demo/model input=runs/demo/synthetic-example.wav

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu-check: install
	HF_HUB_OFFLINE=1 $(BIN)/python -m pytest tests/test_gpu.py tests/test_devices.py
	HF_HUB_OFFLINE=1 $(BIN)/python -m benchmarks.gpu
