"""An RGB-D robot with Nav2 in a scene, stepped in simulated time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import (
    DepthFrame,
    GoalStatus,
    Header,
    LaserScan,
    OdomPose,
    Spin,
    Stop,
    Vector3,
    WaypointPathResponse,
)
from xiao_hei_vln.robot.profile import RobotProfile
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.base_stack.stack import BEAT
from xiao_hei_vln.sim.base_stack.terrain import SWEEP_SECONDS
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.rgbd import camera, ranges
from xiao_hei_vln.sim.rgbd.controller import UNKNOWN, Controller, Goal
from xiao_hei_vln.sim.rgbd.pinhole import Pinhole
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.simulation import Simulation

FRAME_COST = 0.25
LONGEST_PATH = 1000.0  # Metres


class RgbdWorld(Simulation):
    """Colour, depth and the scan come twice a second. Only colour suffers delay and stamp error.

    Goals are in the robot's own map frame. Until the sensors have started, they are rejected.
    """

    state_versions = (1,)
    sweeps_a_frame = 1

    def __init__(
        self,
        scene: Scene,
        profile: RobotProfile,
        *,
        faults: str = "none",
        fault_scale: float = 1.0,
        seed: int = 0,
        world: str = "boxes",
        furniture: Path | None = None,
        draft: bool = False,
        depth_width: int = ranges.DEPTH_WIDTH,
    ) -> None:
        self.profile, self.radius, self.height = profile, profile.radius, profile.height
        self.color_lens = Pinhole(profile.sim, camera.WIDTH, camera.HEIGHT)
        self.depth_lens = Pinhole(
            profile.sim, depth_width, depth_width * camera.HEIGHT // camera.WIDTH, ranges.DEPTH_LEFT
        )
        chosen = Faults(faults, fault_scale, seed, frame_cost=FRAME_COST)
        super().__init__(scene, chosen, world, furniture, draft)
        self._controller = self._new_controller()
        self._aim_range_sensors()
        self._sense()

    @property
    def pose(self) -> Pose:
        with self._lock:
            drive = self._controller.drive
            return drive.x, drive.y, drive.yaw

    @property
    def at_rest(self) -> bool:
        with self._lock:
            drive = self._controller.drive
            return not (drive.speed or drive.yaw_rate or self.goal_status == "active")

    @property
    def goal_status(self) -> GoalStatus:
        return self._controller.goal.status

    @property
    def goal(self) -> Goal:
        """A copy of the latest, with Nav2's error code if it was aborted."""
        with self._lock:
            return replace(self._controller.goal)

    def follow_path(self, points: ArrayLike, final_yaw: float) -> None:
        """Follow N x 2 points, of any spacing and at most 1 km, in place of any earlier goal."""
        path = np.asarray(points, float)
        if path.size and (path.ndim != 2 or path.shape[1] != 2):
            raise InputError(f"a path must be N x 2, not {path.shape}")
        path = path.reshape(-1, 2)
        if not (np.isfinite(path).all() and math.isfinite(final_yaw)):
            raise InputError("a path and its final yaw must be finite")
        if np.hypot(*np.diff(path, axis=0).T).sum() > LONGEST_PATH:
            raise InputError(f"a path must be at most {LONGEST_PATH:.0f} m long")
        with self._lock:
            if self._accepts_goals():
                self._controller.follow(path, float(final_yaw))

    def spin(self, radians: float) -> None:
        """Stop, and turn anticlockwise by this much, in place of any earlier goal."""
        if not math.isfinite(radians):
            raise InputError(f"a spin must be finite, not {radians}")
        with self._lock:
            if self._accepts_goals():
                self._controller.spin(float(radians))

    def cancel(self) -> None:
        """Brake. The goal's status becomes idle."""
        with self._lock:
            self._controller.goal = Goal()

    def abort(self, error_code: int = UNKNOWN) -> None:
        """Give up the active goal, if there is one, as a server that has failed would."""
        with self._lock:
            self._controller.abort(error_code)

    def stop(self) -> None:
        self.cancel()

    def send(self, output: WaypointPathResponse) -> None:
        """Anything but a Spin or a Stop is a path, which ends in its last waypoint's heading."""
        heading = output.waypoints[-1].heading
        with self._lock:
            if isinstance(output, Stop):
                self.cancel()
            elif isinstance(output, Spin):
                self.spin(wrap_angle(heading - self.drift.believed_pose(self.pose)[2]))
            else:
                self.follow_path([(point.x, point.y) for point in output.waypoints], heading)

    def base_pose(self) -> OdomPose:
        """Where the robot believes that its base is, on the floor, and how it moves."""
        with self._lock:
            pose = self._planar(self.drift.believed_pose(self.pose), 0.0, self._beats * BEAT)
            pose.child_frame_id = "base_link"
            pose.linear_velocity = Vector3(x=self._controller.drive.speed)
            pose.angular_velocity = Vector3(z=self._controller.drive.yaw_rate)
            return pose

    def _accepts_goals(self) -> bool:
        if not self.started:
            self._controller.goal = Goal("rejected")
        return self.started

    def _new_controller(self) -> Controller:
        return Controller(self.radius, self.profile.speed, lambda: self._scan[1])

    def _new_camera(self) -> Camera:
        return camera.PlainCamera(self.stage, self.faults, self._draft, self.color_lens)

    def _aim_range_sensors(self) -> None:
        stage, faults, height = self.stage, self.faults, self.profile.sim.scan_height
        self._depth = ranges.DepthCamera(stage, faults, self.depth_lens, self.profile.depth_range)
        self._scanner = None if height is None else ranges.Scanner(stage, faults, height)
        self._sweep()

    def _sweep(self) -> None:
        """Forget the readings. The next are made only when somebody asks."""
        for name in ("_scan", "_range_messages"):
            self.__dict__.pop(name, None)

    def _drive(self) -> None:
        self._controller.beat(self.drift.believed_pose(self.pose))

    @cached_property
    def _scan(self) -> tuple[np.ndarray, np.ndarray]:
        """The latest sweep's ranges, and its points in the scene's frame."""
        if self._scanner is None:
            return np.empty(0), np.empty(0, complex)
        x, y, yaw = self._poses[-1]
        metres = self._scanner.read((x, y, yaw), len(self._poses) - 1)
        hit = np.isfinite(metres)
        return metres, complex(x, y) + metres[hit] * np.exp(1j * (ranges.SCAN_ANGLES[hit] + yaw))

    @cached_property
    def _range_messages(self) -> dict[str, Any]:
        sweep, (x, y, yaw) = len(self._poses) - 1, self._poses[-1]
        believed, seconds = self.drift.believed_pose((x, y, yaw)), sweep * SWEEP_SECONDS
        pose = self.depth_lens.pose(believed, floor_z=self.scene.floor_z, seconds=seconds)
        metres = self._depth.read((x, y, yaw + self.faults.camera_yaw), sweep)
        messages: dict[str, Any] = {
            "depth": DepthFrame(
                header=Header.at(seconds, "depth"),
                metres=metres,
                intrinsics=self.depth_lens.intrinsics,
                pose=pose,
            )
        }
        if self._scanner is not None:
            messages["laser_scan"] = LaserScan(
                header=Header.at(seconds, "laser"),
                angle_min=-math.pi,
                angle_increment=ranges.SCAN_STEP,
                ranges=self._scan[0],
                pose=self._planar(believed, self._scanner.height, seconds),
            )
        return messages

    def _planar(self, pose: Pose, height: float, seconds: float) -> OdomPose:
        return OdomPose.planar(*pose, z=self.scene.floor_z + height, seconds=seconds)

    def _messages(self) -> dict[str, Any]:
        sensed = {"pose": self.base_pose(), **self._range_messages} if self.started else {}
        return {"goal_status": self.goal_status, **sensed}

    def _camera_pose(self, believed: Pose, seconds: float) -> OdomPose:
        return self.color_lens.pose(believed, floor_z=self.scene.floor_z, seconds=seconds)

    def _robot_state(self) -> dict[str, Any]:
        return {"controller": self._controller.state()}

    def _read_robot_state(self, state: dict[str, Any], poses: list[Pose]) -> Callable[[], None]:
        controller = self._new_controller()
        controller.restore(state["controller"])
        touching = bool(state["touching"])

        def apply() -> None:
            self._controller, self._touching = controller, touching
            self._sweep()

        return apply

    def _setup(self) -> list[Any]:
        return [*super()._setup(), self.profile.model_dump(mode="json", exclude={"ros"})]
