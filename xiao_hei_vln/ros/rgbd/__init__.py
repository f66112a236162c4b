"""An ordinary robot, live or in a bag: an RGB-D camera, TF and Nav2."""

import importlib
from pathlib import Path

from xiao_hei_vln.errors import InputError

LAUNCH_FILE = Path(__file__).parent / "launch" / "robot.launch.xml"


def require_nav2() -> None:
    """Call after `require_ros`, and before importing a module that talks to the robot."""
    for module in ("tf2_msgs.msg", "nav2_msgs.action"):
        try:
            importlib.import_module(module)
        except ImportError:
            package = module.partition(".")[0]
            raise InputError(
                f"{package} cannot be imported. Install it: "
                f"sudo apt install ros-$ROS_DISTRO-{package.replace('_', '-')}"
            ) from None
