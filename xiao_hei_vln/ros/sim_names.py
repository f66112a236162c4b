"""The topics, actions and frames of the simulated RGB-D robot."""

from __future__ import annotations

import re

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.robot.profile import RosNames

ODOM_FRAME, SCAN_FRAME = "odom", "laser"
COLOR_FRAME, DEPTH_FRAME = "camera_color_optical_frame", "camera_depth_optical_frame"
_FRAMES = (ODOM_FRAME, SCAN_FRAME, COLOR_FRAME, DEPTH_FRAME, "camera_link", "camera_color_frame")
_NAME = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)


class SimNames:
    """A RealSense's and Nav2's, unless the profile has others. No leading slash means relative."""

    def __init__(self, given: RosNames) -> None:
        self._given, self._taken = given, dict[str, str]()
        self.color = self._name("color_topic", "camera/camera/color/image_raw")
        self.depth = self._name("depth_topic", "camera/camera/depth/image_rect_raw")
        self.color_info = self._name("color_info_topic", self._info_beside(self.color))
        self.depth_info = self._name("depth_info_topic", self._info_beside(self.depth))
        self.scan = self._name("scan_topic", "scan")
        self.tf = self._name("tf_topic", "tf")
        self.tf_static = self._name("tf_static_topic", "tf_static")
        self.follow_path = self._name("follow_path_action", "follow_path")
        self.spin = self._name("spin_action", "spin")
        self.map_frame = (given.map_frame or "map").lstrip("/")
        self.base_frame = (given.base_frame or "base_link").lstrip("/")
        if len({"", self.map_frame, self.base_frame, *_FRAMES}) < len(_FRAMES) + 3:
            raise InputError(
                "the simulator needs ros.map_frame and ros.base_frame to differ from each other "
                f"and from {', '.join(_FRAMES)}"
            )

    @staticmethod
    def _info_beside(image_topic: str) -> str:
        return f"{image_topic.rpartition('/')[0]}/camera_info"

    def _name(self, key: str, default: str) -> str:
        name = getattr(self._given, key) or default
        if not name.startswith("/"):
            name = "/" + f"{self._given.namespace.strip('/')}/{name}".lstrip("/")
        if not _NAME.fullmatch(name):
            raise InputError(f"ros.{key}, with ros.namespace, gives {name!r}, which is no ROS name")
        if name.endswith(("/compressed", "/compressedDepth")):
            raise InputError(f"ros.{key}: the simulator publishes only raw images, not {name}")
        if (other := self._taken.setdefault(name, key)) != key:
            raise InputError(f"ros.{other} and ros.{key} are both {name}; give one another name")
        return name
