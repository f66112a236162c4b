# Build from the ai_module/ that `xiao-hei kit` writes. That folder is the whole context, and
# `kit` sets XIAO_HEI_EXTRA, VLLM_VERSION and QWEN_MODEL below.
ARG BASE_IMAGE=zhangjicmu/ubuntu24_ros:ai_module
FROM ${BASE_IMAGE}

SHELL ["/bin/bash", "-c"]
USER root

# The base image has no pip, and vLLM compiles its kernels' launchers when it starts.
# A stale third-party source must not stop the build.
RUN (apt-get update || true) \
    && apt-get install -y --no-install-recommends python3-venv python3-dev gcc g++ \
    && { test -e /opt/ros/jazzy/lib/librmw_cyclonedds_cpp.so \
         || apt-get install -y --no-install-recommends ros-jazzy-rmw-cyclonedds-cpp; } \
    && rm -rf /var/lib/apt/lists/*

# vLLM needs numpy 2 and ROS numpy 1, so it has an environment of its own. It leaves most of its
# dependencies unpinned, so they are taken as they were when it was released.
ARG VLLM_VERSION=
ARG VLLM_AS_OF=2026-04-20
RUN if [ -n "$VLLM_VERSION" ]; then \
        python3 -m venv /opt/xiao-hei/vllm \
        && /opt/xiao-hei/vllm/bin/python -I -m pip install --no-cache-dir uv==0.13.15 \
        && /opt/xiao-hei/vllm/bin/uv pip install --no-cache --compile-bytecode \
            --python /opt/xiao-hei/vllm/bin/python --exclude-newer "$VLLM_AS_OF" \
            "vllm==$VLLM_VERSION"; \
    fi

# This environment sees none of the system's Python packages, whose old versions break ours, and
# changes none of them. ROS's own reach it through PYTHONPATH.
# If this COPY finds nothing, the folder was copied by hand: run `xiao-hei kit` instead.
ARG XIAO_HEI_EXTRA=sidecar,camera,perception
# The last torch that PyPI builds for CUDA 12.8. Later ones need NVIDIA driver 580.
ARG TORCH_VERSION=2.10.*
COPY xiao_hei/pyproject.toml xiao_hei/constraints.txt /opt/xiao-hei/src/
RUN cd /opt/xiao-hei/src \
    && echo "${TORCH_VERSION:+torch==$TORCH_VERSION}" > ../torch.txt \
    && python3 -m venv /opt/xiao-hei/venv \
    && mkdir xiao_hei_vln && touch xiao_hei_vln/__init__.py \
    && /opt/xiao-hei/venv/bin/pip install --no-cache-dir --constraint constraints.txt \
        --constraint ../torch.txt --editable ".${XIAO_HEI_EXTRA:+[$XIAO_HEI_EXTRA]}" \
    && install -d -o docker /opt/xiao-hei/models /opt/xiao-hei/cache

# None of the 600 s may go on a download.
USER docker
ARG QWEN_MODEL=
RUN if [ -n "$QWEN_MODEL" ]; then \
        HF_HOME=/opt/xiao-hei/models /opt/xiao-hei/venv/bin/python -c \
            'import huggingface_hub, sys; huggingface_hub.snapshot_download(sys.argv[1])' \
            "$QWEN_MODEL"; \
    fi

# The source comes after all that, so that a change to it fetches neither torch nor Qwen again.
# BEGIN source. `kit --from-image` repeats these steps on top of a finished image.
USER root
COPY xiao_hei /opt/xiao-hei/src
RUN /opt/xiao-hei/venv/bin/python -m compileall -q /opt/xiao-hei/src/xiao_hei_vln \
    && find /opt/xiao-hei/src ! -perm -a+r -exec chmod a+rX {} + \
    && rm -rf /home/docker/ai_module/{src,build,install}/dummy_vlm \
    && install -d -o docker /home/docker/ai_module /home/docker/ai_module/src \
    && ln -sf /home/docker/ai_module/install/dummy_vlm/lib/dummy_vlm/dummyVLM /usr/local/bin/xiao-hei

# The team's other packages are copied, but neither built nor read: one of them might fail.
USER docker
WORKDIR /home/docker/ai_module
COPY --chown=docker src src
RUN source /opt/ros/jazzy/setup.bash \
    && colcon build --base-paths src/dummy_vlm --packages-select dummy_vlm \
    && mkdir -p /home/docker/xiao_hei_runs \
    && line='source /home/docker/ai_module/install/setup.bash' \
    && { grep -qsx "$line" /home/docker/.bashrc || echo "$line" >> /home/docker/.bashrc; }

# Fetches the detector's weights. A missing library fails here.
COPY docker/prepare.py /opt/xiao-hei/prepare.py
RUN source /opt/ros/jazzy/setup.bash \
    && HF_HOME=/opt/xiao-hei/models /opt/xiao-hei/venv/bin/python /opt/xiao-hei/prepare.py \
        src/dummy_vlm/config/xiao_hei.env
# END source

# Holds no key unless `xiao-hei kit --bake-key` put one there. Git ignores it.
COPY --chown=docker docker/keys /opt/xiao-hei/keys

# The kit picks Cyclone DDS in .bashrc, which not every shell reads. Should Fast DDS be used after
# all, its shared memory does not reach the other container.
ENV RMW_IMPLEMENTATION=rmw_cyclonedds_cpp \
    CYCLONEDDS_URI=file:///home/docker/ai_module/install/dummy_vlm/share/dummy_vlm/config/cyclonedds.xml \
    FASTDDS_BUILTIN_TRANSPORTS=UDPv4 \
    PYTHONUNBUFFERED=1
