# The agent alone, on the CPU, beside the kit's system container:
#   docker compose -f ai_module/docker/compose.yml up --build
name: xiao-hei

services:
  ai_module:
    image: xiao-hei-ai-module
    container_name: xiao_hei_ai_module
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        XIAO_HEI_EXTRA:  # unset keeps what `xiao-hei kit` chose
        TORCH_VERSION:
    network_mode: host
    ipc: host
    init: true
    # ros2 launch hands SIGINT on to the node, which then stops the robot.
    stop_signal: SIGINT
    stop_grace_period: 15s
    # A name with no value is passed on only if your shell has it.
    environment:
      ROS_DOMAIN_ID:
      XIAO_HEI_RESPONDER:
      XIAO_HEI_DETECTOR:
      XIAO_HEI_ROS_COMPETITION:
      XIAO_HEI_PERCEPTION_BASE_URL:
      XIAO_HEI_QWEN_VLLM_BASE_URL:
      XIAO_HEI_QWEN_OLLAMA_BASE_URL:
      XIAO_HEI_QWEN_API_KEY:
      XIAO_HEI_GEMINI_API_KEY:
      GEMINI_API_KEY:
      GOOGLE_API_KEY:
    volumes:
      - runs:/home/docker/xiao_hei_runs
    entrypoint: [/bin/bash, -c]
    command: ["source install/setup.bash && exec ros2 launch dummy_vlm dummy_vlm.launch"]

volumes:
  runs:
