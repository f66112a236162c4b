# Build from the ai_module/ that `xiao-hei kit` writes. That folder is the whole context.
ARG BASE_IMAGE=zhangjicmu/ubuntu24_ros:ai_module
FROM ${BASE_IMAGE}

SHELL ["/bin/bash", "-c"]
USER root

# The base image has no pip. A stale third-party source must not stop the build.
RUN (apt-get update || true) \
    && apt-get install -y --no-install-recommends python3-venv \
    && { test -e /opt/ros/jazzy/lib/librmw_cyclonedds_cpp.so \
         || apt-get install -y --no-install-recommends ros-jazzy-rmw-cyclonedds-cpp; } \
    && rm -rf /var/lib/apt/lists/*

# A venv leaves the system's numpy, OpenCV and setuptools as ROS needs them, and still sees them.
# If this COPY finds nothing, the folder was copied by hand: run `xiao-hei kit` instead.
ARG XIAO_HEI_EXTRA=sidecar,perception
# The newest torch needs a recent NVIDIA driver. For an older one, name a release such as 2.8.*.
ARG TORCH_VERSION=
COPY xiao_hei/pyproject.toml xiao_hei/constraints.txt /opt/xiao-hei/src/
RUN cd /opt/xiao-hei/src \
    && echo "${TORCH_VERSION:+torch==$TORCH_VERSION}" >> constraints.txt \
    && python3 -m venv --system-site-packages /opt/xiao-hei/venv \
    && mkdir xiao_hei_vln && touch xiao_hei_vln/__init__.py \
    && /opt/xiao-hei/venv/bin/pip install --no-cache-dir --constraint constraints.txt \
        --editable ".${XIAO_HEI_EXTRA:+[$XIAO_HEI_EXTRA]}"

# The source comes after its dependencies, so that a change to it does not fetch torch again.
COPY xiao_hei /opt/xiao-hei/src
RUN /opt/xiao-hei/venv/bin/python -m compileall -q /opt/xiao-hei/src/xiao_hei_vln \
    && chmod -R a+rX /opt/xiao-hei/src \
    && install -d -o docker /opt/xiao-hei/models \
    && rm -rf /home/docker/ai_module/{src,build,install}/dummy_vlm \
    && install -d -o docker /home/docker/ai_module /home/docker/ai_module/src \
    && ln -s /home/docker/ai_module/install/dummy_vlm/lib/dummy_vlm/dummyVLM /usr/local/bin/xiao-hei

USER docker
WORKDIR /home/docker/ai_module
COPY --chown=docker src src
RUN source /opt/ros/jazzy/setup.bash \
    && colcon build \
    && mkdir -p /home/docker/xiao_hei_runs \
    && echo 'source /home/docker/ai_module/install/setup.bash' >> /home/docker/.bashrc

# Fetches the weights, so that none of the 600 s goes on a download. A missing library fails here.
COPY docker/prepare.py /opt/xiao-hei/prepare.py
RUN source install/setup.bash \
    && HF_HOME=/opt/xiao-hei/models /opt/xiao-hei/venv/bin/python /opt/xiao-hei/prepare.py \
        src/dummy_vlm/config/xiao_hei.env

# The kit picks Cyclone DDS in .bashrc, which not every shell reads. Should Fast DDS be used after
# all, its shared memory does not reach the other container.
ENV RMW_IMPLEMENTATION=rmw_cyclonedds_cpp \
    FASTDDS_BUILTIN_TRANSPORTS=UDPv4 \
    PYTHONUNBUFFERED=1
