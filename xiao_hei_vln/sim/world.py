"""The stand-in for Unity and the base stack: a robot in a scene, stepped in simulated time."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import OdomPose, Vector3, WaypointPathResponse
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.base_stack.stack import BEAT, BaseStack, from_version_1
from xiao_hei_vln.sim.base_stack.terrain import SWEEP_SECONDS
from xiao_hei_vln.sim.base_stack.vehicle import HALF_WIDTH
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.sensing import RangeSensors
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lidar import SENSOR_HEIGHT, Pose
from xiao_hei_vln.sim.sensors.odometry import Drift
from xiao_hei_vln.sim.simulation import Simulation
from xiao_hei_vln.sim.solids.stage import ROBOT_HEIGHT

STATE_VERSION = 2
COLLISION_RADIUS = HALF_WIDTH


class World(Simulation):
    """The challenge robot: a panorama, a 3D lidar and the organisers' base stack."""

    radius, height = COLLISION_RADIUS, ROBOT_HEIGHT
    state_versions = (1, STATE_VERSION)
    sweeps_a_frame = 2

    def __init__(
        self,
        scene: Scene,
        *,
        faults: str = "none",
        fault_scale: float = 1.0,
        seed: int = 0,
        world: str = "boxes",
        furniture: Path | None = None,
        draft: bool = False,
    ) -> None:
        super().__init__(scene, Faults(faults, fault_scale, seed), world, furniture, draft)
        self._sensors = RangeSensors(self.stage, self.faults)
        self._stack = BaseStack(self._terrain)
        self._sense()

    @property
    def pose(self) -> Pose:
        with self._lock:
            vehicle = self._stack.vehicle
            return vehicle.position.real, vehicle.position.imag, vehicle.yaw

    @property
    def at_rest(self) -> bool:
        """Neither moving nor about to: the goal is reached, or no path to it is free."""
        with self._lock:
            return self._stack.at_rest

    def command(self, x: float, y: float) -> None:
        """Send a waypoint to the converter, in place of the last. It is in the robot's frame."""
        if not (math.isfinite(x) and math.isfinite(y)):
            raise InputError(f"a waypoint must be finite, not ({x}, {y})")
        with self._lock:
            self._stack.command(self.drift.true(complex(x, y)))

    def stop(self) -> None:
        """Send the robot's own position as the waypoint."""
        self.command(*self.drift.believed_pose(self.pose)[:2])

    def send(self, output: WaypointPathResponse) -> None:
        """Command the first waypoint."""
        self.command(output.waypoints[0].x, output.waypoints[0].y)

    def _new_camera(self) -> Camera:
        return Camera(self.stage, self.faults, self._draft)

    def _aim_range_sensors(self) -> None:
        self._sensors.look_at(self.stage, self.faults)

    def _sweep(self) -> None:
        self._sensors.sense(self.pose, len(self._poses) - 1)

    def _terrain(self) -> np.ndarray | None:
        return self._sensors.local.points if self.started else None

    def _drive(self) -> None:
        self._stack.beat(self._beats)

    def _messages(self) -> dict[str, Any]:
        fields = self._sensors.messages()
        if fields and (self.drift != Drift() or self.scene.floor_z):
            for name in ("registered_scan", "terrain_local", "terrain_ext"):
                points = self.drift.believed_points(fields[name].points).copy()
                points[:, 2] += self.scene.floor_z
                fields[name].points = points
        return fields and fields | {"pose": self._odometry()}

    def _odometry(self) -> OdomPose:
        vehicle = self._stack.vehicle
        believed = self.drift.believed_pose(self.pose)
        odometry = self._camera_pose(believed, self._beats * BEAT)
        body = vehicle.velocity * cmath.rect(1, -vehicle.yaw)
        odometry.linear_velocity = Vector3(x=body.real, y=body.imag)
        odometry.angular_velocity = Vector3(z=vehicle.yaw_rate)
        return odometry

    def _camera_pose(self, believed: Pose, seconds: float) -> OdomPose:
        """The lidar's, as the base stack reports it."""
        return OdomPose.planar(*believed, z=SENSOR_HEIGHT + self.scene.floor_z, seconds=seconds)

    def _robot_state(self) -> dict[str, Any]:
        return {"stack": self._stack.state(), "terrain": self._sensors.state()}

    def _read_robot_state(self, state: dict[str, Any], poses: list[Pose]) -> Callable[[], None]:
        version = state["version"]
        stack = BaseStack(self._terrain)
        stack.restore(from_version_1(state) if version == 1 else state["stack"])
        touching = state["flags"][2] if version == 1 else state["touching"]
        sensors = RangeSensors(self.stage, self.faults)
        started = (len(poses) - 1) * SWEEP_SECONDS >= self.faults.startup_seconds
        sensors.restore(state["terrain"], poses, started)

        def apply() -> None:
            self._sensors, self._stack, self._touching = sensors, stack, touching

        return apply
