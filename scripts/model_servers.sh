#!/usr/bin/env bash
# Installs a real Ollama, a real llama-server, a small model and a small vision model for
# the tests marked `models`.
# Everything goes under .venv-models (or $MODEL_SERVERS_DIR). Steps already done are skipped.
set -euo pipefail

root="$(cd "$(dirname "$0")/.." && pwd)"
dir="${MODEL_SERVERS_DIR:-$root/.venv-models}"
python="${PYTHON:-$root/.venv/bin/python}"
weights="HuggingFaceTB/SmolLM2-135M-Instruct"
vision_weights="HuggingFaceTB/SmolVLM-256M-Instruct"

if ! command -v micromamba >/dev/null; then
    echo "error: micromamba is not on PATH; install it and run this again" >&2
    exit 1
fi
mkdir -p "$dir"

# Separate prefixes: in a shared one Ollama's runner loads llama.cpp's libraries and crashes.
[ -x "$dir/ollama/bin/ollama" ] ||
    micromamba create -q -y -p "$dir/ollama" --override-channels -c conda-forge 'ollama=*=cpu*'
[ -x "$dir/llama/bin/llama-server" ] ||
    micromamba create -q -y -p "$dir/llama" --override-channels -c conda-forge 'llama.cpp=*=cpu*'

"$python" -c 'import huggingface_hub' 2>/dev/null || "$python" -m pip install -q huggingface-hub

if [ ! -f "$dir/vision.done" ]; then
    "$python" - "$vision_weights" "$dir/vision-weights" <<'PY'
import sys
from huggingface_hub import snapshot_download

snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=["*.json", "model.safetensors"])
PY
    "$python" -m pip install -q --upgrade --no-deps --target "$dir/converter" \
        gguf==0.19.0 'ml-dtypes>=0.5,<0.6' 'safetensors>=0.4,<1'
    PYTHONPATH="$dir/converter" "$python" "$root/scripts/smolvlm_to_gguf.py" "$dir/vision-weights" "$dir"
    touch "$dir/vision.done"
fi

if [ -f "$dir/model.gguf" ] && cmp -s "$root/tests/models/Modelfile" "$dir/Modelfile.imported"; then
    exit 0
fi

"$python" - "$weights" "$dir/weights" <<'PY'
import sys
from huggingface_hub import snapshot_download

wanted = ["config.json", "generation_config.json", "model.safetensors", "*token*.json"]
snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=wanted)
PY

# Ollama converts the weights to GGUF, which llama-server then loads too. 8 bits are faster on a CPU.
port="$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')"
export HOME="$dir/home" OLLAMA_HOST="127.0.0.1:$port" OLLAMA_MODELS="$dir/store" OLLAMA_NO_CLOUD=1
mkdir -p "$HOME"
"$dir/ollama/bin/ollama" serve >"$dir/import.log" 2>&1 &
server=$!
trap 'kill "$server"' EXIT
for _ in $(seq 120); do
    "$dir/ollama/bin/ollama" list >/dev/null 2>&1 && break
    sleep 0.5
done
cp "$root/tests/models/Modelfile" "$dir/Modelfile"
# Its progress bars redraw themselves a thousand times, even into a file.
if ! (cd "$dir" && ollama/bin/ollama create smollm2 --quantize q8_0 -f Modelfile) 2>"$dir/create.log"; then
    echo "error: ollama could not import the model; see $dir/create.log" >&2
    exit 1
fi
blob="$("$dir/ollama/bin/ollama" show smollm2 --modelfile | sed -n 's/^FROM //p')"
ln -f "$blob" "$dir/model.gguf"
mv "$dir/Modelfile" "$dir/Modelfile.imported"
