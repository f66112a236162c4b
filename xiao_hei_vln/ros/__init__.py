"""The ROS 2 nodes, message conversion and bags."""

import importlib

from xiao_hei_vln.errors import InputError

_PACKAGES = ("std_msgs", "geometry_msgs", "nav_msgs", "sensor_msgs", "visualization_msgs")


def require_ros() -> None:
    """Call before importing a module that needs ROS, to say how to get it if it is absent."""
    for module in ("rclpy.node", *(f"{package}.msg" for package in _PACKAGES)):
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(
                f"{module.partition('.')[0]} cannot be imported ({str(error).splitlines()[0]}). "
                "Source ROS 2 first (source /opt/ros/jazzy/setup.bash), and use the Python "
                "version that it was built for"
            ) from None
