"""The simulated RGB-D robot's transform tree: map, odom, the base and its sensors."""

from __future__ import annotations

import cmath
import math

from geometry_msgs.msg import TransformStamped
from scipy.spatial.transform import Rotation

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import OdomPose, Quaternion, Stamp, Vector3
from xiao_hei_vln.ros.sim_messages import copy_fields, header
from xiao_hei_vln.ros.sim_names import COLOR_FRAME, DEPTH_FRAME, ODOM_FRAME, SCAN_FRAME, SimNames
from xiao_hei_vln.sim.rgbd.world import RgbdWorld
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.sensors.odometry import Drift

STAMPED_AHEAD = 1.0  # Seconds, as AMCL does.
CORRECTION_SECONDS = 1.0
# With faults, the wheels' error in each metre and each radian.
WHEEL_SLIP = 0.02
# The base was switched on somewhere else, so a pose in odom never passes for one in the map.
_ODOM_AT_START = (1.5, -0.5, 0.6)
_OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


class TransformTree:
    """`odom` follows the wheels smoothly. `map -> odom` jumps to correct it once a second.

    Attributes:
        correction: From odom to the robot's map frame.
    """

    def __init__(self, world: RgbdWorld, names: SimNames, epoch: int) -> None:
        self._world, self._names, self._epoch = world, names, epoch
        self._true, self._odom = world.pose, _ODOM_AT_START
        self._corrected = -math.inf
        self.correction = Drift()
        self.follow()

    def follow(self) -> None:
        """Call after each of the world's beats."""
        world, gain = self._world, 1 + WHEEL_SLIP * self._world.faults.on
        (x0, y0, yaw0), (x1, y1, yaw1) = self._true, world.pose
        step = complex(x1 - x0, y1 - y0) * cmath.rect(gain, self._odom[2] - yaw0)
        at = complex(*self._odom[:2]) + step
        self._true = x1, y1, yaw1
        self._odom = at.real, at.imag, wrap_angle(self._odom[2] + gain * wrap_angle(yaw1 - yaw0))
        if world.time >= self._corrected + CORRECTION_SECONDS:
            x, y, yaw = world.drift.believed_pose(self._true)
            turn = wrap_angle(yaw - self._odom[2])
            self.correction = Drift(turn, complex(x, y) - at * cmath.rect(1, turn))
            self._corrected = world.time

    def moving(self) -> list[TransformStamped]:
        now, shift, names = self._world.time, self.correction.shift, self._names
        odom = _planar((shift.real, shift.imag, self.correction.turn), self._world.scene.floor_z)
        return [
            self._message(names.map_frame, ODOM_FRAME, odom, now + STAMPED_AHEAD),
            self._message(ODOM_FRAME, names.base_frame, _planar(self._odom, 0.0), now),
        ]

    def fixed(self) -> list[TransformStamped]:
        """As a RealSense's: `camera_link` is at the depth camera, and the colour one beside it."""
        world, base = self._world, self._names.base_frame
        x, y, z, w = _OPTICAL.as_quat().tolist()
        optical = OdomPose(orientation=Quaternion(x=x, y=y, z=z, w=w))
        beside = OdomPose(position=Vector3(y=world.color_lens.left - world.depth_lens.left))
        links = [
            (base, "camera_link", world.depth_lens.pose((0.0, 0.0, 0.0))),
            ("camera_link", DEPTH_FRAME, optical),
            ("camera_link", "camera_color_frame", beside),
            ("camera_color_frame", COLOR_FRAME, optical),
        ]
        if (height := world.profile.sim.scan_height) is not None:
            links.append((base, SCAN_FRAME, _planar((0.0, 0.0, 0.0), height)))
        return [self._message(*link, world.time) for link in links]

    def _message(self, parent: str, child: str, pose: OdomPose, seconds: float) -> TransformStamped:
        stamped = header(Stamp.from_seconds(seconds), parent, self._epoch)
        message = TransformStamped(header=stamped, child_frame_id=child)
        copy_fields(pose.position, message.transform.translation)
        copy_fields(pose.orientation, message.transform.rotation)
        return message


def _planar(pose: Pose, height: float) -> OdomPose:
    return OdomPose.planar(*pose, z=height)
