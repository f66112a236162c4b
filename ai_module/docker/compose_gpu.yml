# For practice: vLLM and the detector stay loaded in containers of their own between questions.
#   docker compose -f ai_module/docker/compose_gpu.yml up --build -d vllm perception
#   docker compose -f ai_module/docker/compose_gpu.yml up ai_module
# Start the sidecars first: loading takes minutes, and the clock runs from the agent's launch.
#
# WEIGHTS_DIR (default ai_module/weights) is mounted at /weights, so that a model may be a local
# folder: XIAO_HEI_QWEN_MODEL=/weights/Qwen3.5-4B, XIAO_HEI_PERCEPTION_MODEL=/weights/my-detector.
name: xiao-hei

x-gpu: &gpu
  resources:
    reservations:
      devices:
        - {driver: nvidia, count: all, capabilities: [gpu]}

x-weights: &weights ${WEIGHTS_DIR:-../weights}:/weights:ro

services:
  ai_module:
    extends: {file: compose.yml, service: ai_module}
    build:
      args: {VLLM_VERSION: "", QWEN_MODEL: ""}
    environment:
      XIAO_HEI_RESPONDER: ${XIAO_HEI_RESPONDER:-qwen}
      XIAO_HEI_DETECTOR: sidecar
      XIAO_HEI_PERCEPTION_BASE_URL: http://127.0.0.1:8001
      XIAO_HEI_QWEN_VLLM_BASE_URL: http://127.0.0.1:8000
      XIAO_HEI_QWEN_MODEL: ${XIAO_HEI_QWEN_MODEL:-Qwen/Qwen3.5-4B}
      XIAO_HEI_QWEN_MAX_MODEL_LEN: ${XIAO_HEI_QWEN_MAX_MODEL_LEN:-4096}
    # Started, not healthy: the rules decide until the model answers.
    depends_on: [perception, vllm]

  perception:
    image: xiao-hei-perception
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        XIAO_HEI_EXTRA: ${XIAO_HEI_EXTRA:-sidecar,camera,perception}
        TORCH_VERSION:
        VLLM_VERSION: ""
        QWEN_MODEL: ""
    network_mode: host
    init: true
    restart: unless-stopped
    deploy: *gpu
    environment:
      XIAO_HEI_PERCEPTION_MODEL:
      XIAO_HEI_PERCEPTION_MASK_MODEL:
      XIAO_HEI_PERCEPTION_SCORE_THRESHOLD:
    volumes:
      - *weights
    entrypoint: [xiao-hei]
    command: [serve-perception, --host, 127.0.0.1, --port, "8001"]
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - >-
          import json, urllib.request as r;
          exit(not json.load(r.urlopen("http://127.0.0.1:8001/healthz"))["model_loaded"])
      interval: 3s
      start_period: 5m

  vllm:
    image: vllm/vllm-openai:${VLLM_TAG:-v0.19.1}
    # In turn: vLLM checks the GPU's free memory once, and then counts on it.
    depends_on:
      perception: {condition: service_healthy}
    network_mode: host
    ipc: host
    restart: unless-stopped
    deploy: *gpu
    environment:
      VLLM_NO_USAGE_STATS: "1"
    volumes:
      - *weights
      - downloads:/root/.cache
    entrypoint: [vllm, serve]
    command:
      - ${XIAO_HEI_QWEN_MODEL:-Qwen/Qwen3.5-4B}
      - --host=127.0.0.1
      - --port=8000
      - --dtype=${XIAO_HEI_QWEN_DTYPE:-bfloat16}
      - --max-model-len=${XIAO_HEI_QWEN_MAX_MODEL_LEN:-4096}
      - --gpu-memory-utilization=${XIAO_HEI_QWEN_GPU_MEM_UTIL:-0.65}
      - --max-num-seqs=4
      - --kv-cache-memory-bytes=1073741824
      - '--mm-processor-kwargs={"max_pixels": 1638400}'
      - '--limit-mm-per-prompt={"image": 4, "video": 0}'
      - '--structured-outputs-config={"backend": "xgrammar", "disable_any_whitespace": true}'
      - --enable-auto-tool-choice
      - --tool-call-parser=qwen3_coder
      - --reasoning-parser=qwen3

volumes:
  runs:
  downloads:
