PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/pytest -q
FURNITURE := $(firstword $(XIAO_HEI_FURNITURE_DIR) $(wildcard /usr/share/sweethome3d/furniture) .venv/furniture)

.PHONY: demo demo-furnished test test-slow test-ros test-models test-vllm test-perception gate studio lint

demo: .venv/.base
	$(BIN)/xiao-hei demo

# The same three questions in a furnished flat, through OWL-ViT. SHORT=1 checks one count alone.
demo-furnished: export XIAO_HEI_DETECTOR = local
demo-furnished: export XIAO_HEI_FURNITURE_DIR = $(FURNITURE)
demo-furnished: .venv/.perception | $(FURNITURE)
ifdef SHORT
	XIAO_HEI_TIME_LIMIT=15 $(BIN)/xiao-hei ask --world furnished --json \
		"How many pictures are above the sofa?" | grep -o '"value": 2,'
else
	$(BIN)/xiao-hei demo --world furnished
endif

.venv/furniture:
	bash scripts/furniture.sh $@

test: .venv/.dev
	$(PYTEST) -n 2

test-slow: .venv/.dev
	$(PYTEST) -n 2 -m '(slow or browser) and not (ros or models or perception)'

# ALL=1 adds the long runs: a route under a slow model, and the real panoramas.
test-ros:
	bash scripts/ros_venv.sh
	.venv-ros/bin/pytest -q -m 'ros$(if $(ALL),, and not slow)'

test-models: .venv/.dev
	bash scripts/model_servers.sh
	$(PYTEST) -m models

test-vllm: .venv/.dev
	bash scripts/vllm_venv.sh
	$(PYTEST) -m vllm

# SHORT=1 leaves out the benchmark over all the real panoramas.
test-perception: .venv/.dev .venv/.perception
	$(PYTEST) -m 'perception$(if $(SHORT), and not slow)'

# Four of the gate's checking rooms, through the simulated detector and a vision model's boxes.
gate: export XIAO_HEI_FURNITURE_DIR = $(FURNITURE)
gate: .venv/.dev | $(FURNITURE)
	$(BIN)/python benchmarks/record_tours.py .venv/tours --detectors none field robot \
		--only lived-in:200:1 lived-in:201:1 lived-in:202:1 lived-in:203:1
	$(BIN)/python benchmarks/gate.py .venv/tours/check/* \
		--floors none=0.88 field=0.62 robot=0.68 vision-model=0.8

studio: .venv/.dev
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv makes a .venv that has no pip.
$(BIN)/pip:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $@ || $(BIN)/python -m ensurepip --default-pip

.venv/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) -e '.[dev]'
	touch $@

.venv/.perception: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) -e '.[perception]'
	touch $@
