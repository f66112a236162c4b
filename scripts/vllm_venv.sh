#!/usr/bin/env bash
# Makes an environment in which vLLM's HTTP front end imports without a GPU, for `make test-vllm`.
# It has vLLM's wheel and its Python dependencies, less the CUDA kernels. No model can run in it.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${VLLM_VENV:-.venv-vllm}
version=$(sed -n 's/^VLLM_VERSION = "\(.*\)"$/\1/p' xiao_hei_vln/models/providers/vllm_process.py)
as_of=$(sed -n 's/^ARG VLLM_AS_OF=//p' ai_module/docker/Dockerfile)
[ -e "$venv/.ready-$version" ] && exit

[ -x "$venv/bin/python" ] || .venv/bin/python -m venv "$venv"
install() { .venv/bin/uv pip install --quiet --python "$venv/bin/python" "$@"; }
install --no-deps "vllm==$version"
install --constraint constraints.txt torch
"$venv/bin/python" - > "$venv/needed.txt" <<'PYTHON'
import re
from importlib.metadata import requires

for line in requires("vllm"):
    if not re.match(r"torch|flashinfer|nvidia|quack|numba|compressed-tensors|.*extra ==", line):
        print(line)
PYTHON
install --exclude-newer "$as_of" --requirement "$venv/needed.txt"
touch "$venv/.ready-$version"
