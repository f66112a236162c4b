#!/usr/bin/env bash
# Builds .venv-ros: real rclpy for Jazzy, colcon and this checkout, for `make test-ros`.
# No wheel has nav2_msgs or tf2_msgs, so it compiles the parts that we use, which needs g++.
#
# The rclpy wheels are a third party's and re-execute Python at start-up, so they stay out of
# .venv. On a robot, rclpy comes from the ROS installation instead.
#
#   ROS_PYTHON=/path/to/python scripts/ros_venv.sh    picks the interpreter
set -euo pipefail
cd "$(dirname "$0")/.."
venv=.venv-ros

version() { "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null; }

# The challenge image has Python 3.12. A pyenv shim may be on PATH and yet not run.
find_python() {
    local candidate
    for candidate in python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python; do
        if [ "$(version "$candidate")" = 3.12 ]; then
            echo "$candidate"
            return
        fi
    done
    echo python3
}

python=${ROS_PYTHON:-$(find_python)}
if ! wanted=$(version "$python"); then
    echo "error: $python does not run; set ROS_PYTHON to a Python 3.11 or 3.12" >&2
    exit 2
fi

packages=(
    'ros-jazzy-rclpy[fastrtps]'
    ros-jazzy-{std,sensor,nav,geometry,visualization}-msgs
    colcon-core colcon-ros colcon-python-setup-py colcon-bash
    'setuptools<80'  # later ones break colcon's Python builds
)
if [ "$wanted" = 3.12 ]; then
    packages+=('numpy==1.26.*' 'rerun-sdk[numpy1]')  # the newest pyarrow needs numpy 2
fi

stamp=$({ echo "$python $PWD"; cat pyproject.toml constraints.txt scripts/ros_venv.sh \
    scripts/ros_interfaces/build.py scripts/ros_interfaces/*_msgs/*/*; } | cksum)
if [ "$(cat $venv/.stamp 2>/dev/null)" = "$stamp" ]; then
    exit 0
fi

if [ "$(version $venv/bin/python)" != "$wanted" ]; then
    "$python" -m venv --clear $venv
fi
# No bytecode: compiling all of it takes longer than the install, and little is ever imported.
install() {
    if [ -x .venv/bin/uv ]; then
        .venv/bin/uv pip install --quiet --python $venv/bin/python -c constraints.txt "$@"
    else
        $venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
            -c constraints.txt "$@"
    fi
}
install --editable '.[dev]' "${packages[@]}"
# The ROS wheels bring lark-parser, an old lark under another name, which overwrites ours.
$venv/bin/python -m pip uninstall --quiet --yes lark-parser 2>/dev/null
install --force-reinstall --no-deps lark
$venv/bin/python scripts/ros_interfaces/build.py
# Proves the install, and compiles what the node and the simulator import at each start.
env -u PYTHONDONTWRITEBYTECODE $venv/bin/python -c \
    'import pytest, langchain_openai, xiao_hei_vln.runtime.presets, xiao_hei_vln.ros.sim_node
import xiao_hei_vln.ros.sim_rgbd'
echo "$stamp" >$venv/.stamp
echo "$venv is ready, on Python $wanted"
