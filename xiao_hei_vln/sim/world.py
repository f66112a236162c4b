"""The stand-in for Unity and the base stack: a robot in a scene, stepped in simulated time."""

from __future__ import annotations

import cmath
import math
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.geometry import Box, wrap_angle
from xiao_hei_vln.messages import ChallengeQuestion, OdomPose, Stamp, Vector3, VLMInput
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.base_stack import BEAT, BaseStack, from_version_1
from xiao_hei_vln.sim.detector import SimDetector
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.frames import Camera
from xiao_hei_vln.sim.furnished.stage import furnished_stage
from xiao_hei_vln.sim.lidar import SENSOR_HEIGHT, Pose
from xiao_hei_vln.sim.odometry import Drift, Odometry, pose_between
from xiao_hei_vln.sim.packing import pack, unpack
from xiao_hei_vln.sim.sensing import RangeSensors
from xiao_hei_vln.sim.stage import WORLDS, stage_of
from xiao_hei_vln.sim.terrain import SWEEP_SECONDS
from xiao_hei_vln.sim.vehicle import HALF_WIDTH, RESOLUTION

STATE_VERSION = 2
COLLISION_RADIUS = HALF_WIDTH
_SWEEP_BEATS = round(SWEEP_SECONDS / BEAT)
_SWEEPS_A_FRAME = 2


class World:
    """The robot starts at the origin, facing +x. Its methods may be called from any thread.

    `world="furnished"` fills the boxes with meshes from the folder `furniture`, chosen by the seed.
    With `draft`, its pictures have half the resolution: enough for the simulated detector.

    Attributes:
        collisions: How many times the robot's centre has come within 0.25 m of a shape.
        faults: The profile in force. Its `detection_seconds` are for the caller to let pass.
    """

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
        if world not in WORLDS:
            raise InputError(f"the world must be boxes or furnished, not {world!r}")
        self.furnished = world == "furnished"
        self.scene, self.faults = scene, Faults(faults, fault_scale, seed)
        self.collisions = 0
        level = scene.levelled  # What the sensors report is raised to the scene's floor again.
        self.stage = furnished_stage(level, seed, furniture) if self.furnished else stage_of(level)
        self._height = SENSOR_HEIGHT + scene.floor_z
        self._sensors = RangeSensors(self.stage, self.faults)
        self._camera = Camera(self.stage, self.faults, draft)
        self.detector = SimDetector(self.stage, self._camera, self.faults, self._pose_at)
        self._stack = BaseStack(self._terrain)
        self._nanoseconds = self._beats = 0
        self._poses: list[Pose] = []  # One for each sweep, from time 0.
        self._odometer = Odometry(self.faults)
        self._touching = False
        self._free_to_move = 0.0  # Metres before anything can be touched.
        self._lock = threading.RLock()
        self._sense()

    @property
    def time(self) -> float:
        return self._nanoseconds / 1e9

    @property
    def pose(self) -> Pose:
        with self._lock:
            vehicle = self._stack.vehicle
            return vehicle.position.real, vehicle.position.imag, vehicle.yaw

    @property
    def drift(self) -> Drift:
        """How the robot's map frame now lies in the scene's. For scoring, never for the agent."""
        with self._lock:
            return self._odometer.drifts[-1]

    @property
    def at_rest(self) -> bool:
        """Neither moving nor about to: the goal is reached, or no path to it is free."""
        with self._lock:
            return self._stack.at_rest

    @property
    def trajectory(self) -> list[list[float]]:
        """Rows of t, x, y: two a second, and the present."""
        with self._lock:
            rows = [[i * SWEEP_SECONDS, x, y] for i, (x, y, _) in enumerate(self._poses)]
            if self.time > rows[-1][0]:
                rows.append([self.time, *self.pose[:2]])
            return rows

    @property
    def reported_ids(self) -> frozenset[int]:
        """The true ids that the detector has reported. For scoring, never for the agent."""
        return self.detector.reported_ids

    @property
    def stand_ins(self) -> frozenset[int]:
        """The true ids of the objects for which the furnished world has no believable mesh."""
        return self.stage.stand_ins

    def command(self, x: float, y: float) -> None:
        """Send a waypoint to the converter, in place of the last. It is in the robot's frame."""
        if not (math.isfinite(x) and math.isfinite(y)):
            raise InputError(f"a waypoint must be finite, not ({x}, {y})")
        with self._lock:
            self._stack.command(self.drift.true(complex(x, y)))

    def stop(self) -> None:
        """Send the robot's own position as the waypoint."""
        self.command(*self.drift.believed_pose(self.pose)[:2])

    def put_obstacles(self, boxes: Sequence[Box]) -> None:
        """Stand these in the scene, in place of any put there before. A saved state omits them.

        The lidar sees them and the robot can hit them. The camera does not show them.
        """
        if self.furnished:
            raise InputError("obstacles can be put only in the boxes world")
        first_id = max(thing.object_id for thing in self.scene.objects) + 1
        added = [SceneObject(first_id + i, "column", box) for i, box in enumerate(boxes)]
        with self._lock:
            self.stage = stage_of(Scene(self.scene.name, (*self.scene.objects, *added)).levelled)
            self._sensors.look_at(self.stage, self.faults)
            self._free_to_move = 0.0

    def step(self, seconds: float) -> None:
        """Let time pass. How it is cut into steps makes no difference."""
        if not 0 <= seconds < math.inf:
            raise InputError(f"a step must be finite and not negative, not {seconds}")
        with self._lock:
            self._nanoseconds += round(seconds * 1e9)
            while self._beats < self._nanoseconds // round(BEAT * 1e9):
                self._drive()
                self._beats += 1
                if self._beats % _SWEEP_BEATS == 0:
                    self._sense()

    def snapshot(self, tick_id: int, question: str | None = None) -> VLMInput:
        """The latest message of each sensor. There is none until the sensors have started."""
        with self._lock:
            now = Stamp.from_seconds(self.time)
            fields = self._sensors.messages()
            if fields and (self.drift != Drift() or self.scene.floor_z):
                for name in ("registered_scan", "terrain_local", "terrain_ext"):
                    points = self.drift.believed_points(fields[name].points).copy()
                    points[:, 2] += self.scene.floor_z
                    fields[name].points = points
            if fields:
                fields |= {"pose": self._odometry(), **self._latest_image()}
            if question is not None:
                fields["question"] = ChallengeQuestion(text=question, received_at=now)
            return VLMInput(tick_id=tick_id, tick_time=now, **fields)

    @property
    def _started(self) -> bool:
        return (len(self._poses) - 1) * SWEEP_SECONDS >= self.faults.startup_seconds

    def _sense(self) -> None:
        self._poses.append(self.pose)
        self._odometer.add(self.pose)
        if self._started:
            self._sensors.sense(self.pose, len(self._poses) - 1)

    def _terrain(self) -> np.ndarray | None:
        return self._sensors.local.points if self._started else None

    def _drive(self) -> None:
        before = self._stack.vehicle.position
        self._stack.beat(self._beats)
        if moved := abs(self._stack.vehicle.position - before):
            self._watch_for_collision(moved)

    def _watch_for_collision(self, moved: float) -> None:
        self._free_to_move -= moved
        if self._free_to_move <= 0:
            self._free_to_move = self.stage.clearance(*self.pose[:2]) - COLLISION_RADIUS
            self.collisions += self._free_to_move < 0 and not self._touching
            self._touching = self._free_to_move < 0

    def _odometry(self) -> OdomPose:
        vehicle = self._stack.vehicle
        believed = self.drift.believed_pose(self.pose)
        odometry = OdomPose.planar(*believed, z=self._height, seconds=self._beats * BEAT)
        body = vehicle.velocity * cmath.rect(1, -vehicle.yaw)
        odometry.linear_velocity = Vector3(x=body.real, y=body.imag)
        odometry.angular_velocity = Vector3(z=vehicle.yaw_rate)
        return odometry

    def _odometry_at(self, sweep: int) -> OdomPose:
        """Its twist is the mean between the neighbouring sweeps, as far as they have come."""
        pose, drift = self._poses[sweep], self._odometer.drifts[sweep]
        seconds = sweep * SWEEP_SECONDS
        odometry = OdomPose.planar(*drift.believed_pose(pose), z=self._height, seconds=seconds)
        around = self._poses[max(sweep - 1, 0) : sweep + 2]
        (x0, y0, yaw0), (x1, y1, yaw1) = around[0], around[-1]
        span = max(len(around) - 1, 1) * SWEEP_SECONDS
        body = complex(x1 - x0, y1 - y0) * cmath.rect(1 / span, -pose[2])
        odometry.linear_velocity = Vector3(x=body.real, y=body.imag)
        odometry.angular_velocity = Vector3(z=wrap_angle(yaw1 - yaw0) / span)
        return odometry

    def _latest_image(self) -> dict[str, Any]:
        newest = len(self._poses) - 1
        for sweep in range(newest - newest % _SWEEPS_A_FRAME, -1, -_SWEEPS_A_FRAME):
            stamp = sweep * SWEEP_SECONDS
            if stamp < self.faults.startup_seconds:
                break
            exposed = stamp - self.faults.stamp_error <= newest * SWEEP_SECONDS
            if exposed and stamp + self.faults.image_delay(sweep) <= self.time:
                return {
                    "image": self._camera.frame(self._pose_at(stamp), stamp),
                    "image_pose": self._odometry_at(sweep),
                }
        return {}

    def _pose_at(self, stamp: float) -> Pose:
        """Where the camera truly was for the frame that carries this stamp."""
        sweep = round(stamp / SWEEP_SECONDS)
        with self._lock:
            if not 0 <= sweep < len(self._poses) or abs(sweep * SWEEP_SECONDS - stamp) > 0.01:
                raise DetectorError(f"the simulator took no frame at {stamp:.3f} s")
            x, y, yaw = pose_between(self._poses, sweep - self.faults.stamp_error / SWEEP_SECONDS)
        return x, y, yaw + self.faults.camera_yaw

    def state(self) -> dict[str, Any]:
        """Plain JSON, from which a world of the same scene and faults has the same future."""
        with self._lock:
            return {
                "version": STATE_VERSION,
                "setup": self._setup(),
                "nanoseconds": self._nanoseconds,
                "poses": [pack(row) for row in np.rint(np.array(self._poses).T * RESOLUTION)],
                "stack": self._stack.state(),
                "touching": self._touching,
                "terrain": self._sensors.state(),
                "collisions": self.collisions,
                "reported_ids": sorted(self.reported_ids),
                "detector_calls": self.detector.calls,
            }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back or forward to a saved moment. A state that does not fit changes nothing."""
        if (version := state.get("version")) not in (1, STATE_VERSION):
            raise InputError(f"the saved world has version {version}, not 1 or {STATE_VERSION}")
        if state.get("setup") != self._setup():
            raise InputError("the saved world had another scene, furniture, seed or fault setting")
        try:
            columns = ((unpack(text) / RESOLUTION).tolist() for text in state["poses"])
            poses = [(x, y, yaw) for x, y, yaw in zip(*columns, strict=True)]
            stack = BaseStack(self._terrain)
            stack.restore(from_version_1(state) if version == 1 else state["stack"])
            touching = state["flags"][2] if version == 1 else state["touching"]
            sensors = RangeSensors(self.stage, self.faults)
            started = (len(poses) - 1) * SWEEP_SECONDS >= self.faults.startup_seconds
            sensors.restore(state["terrain"], poses, started)
            nanoseconds, collisions = int(state["nanoseconds"]), int(state["collisions"])
            reported, calls = frozenset(state["reported_ids"]), int(state["detector_calls"])
        except (LookupError, TypeError, ValueError, zlib.error) as error:
            raise InputError(f"the saved world is damaged ({error!r})") from error
        with self._lock:
            self._nanoseconds, self._beats = nanoseconds, nanoseconds // round(BEAT * 1e9)
            self._poses, self._sensors, self._stack = poses, sensors, stack
            self._odometer = Odometry(self.faults, poses)
            self.collisions, self._touching, self._free_to_move = collisions, touching, 0.0
            self.detector.reported_ids, self.detector.calls = reported, calls

    def _setup(self) -> list[Any]:
        boxes = np.array([(*thing.box.center, *thing.box.size) for thing in self.scene.objects])
        checksum = zlib.crc32(np.rint(boxes * 1000).astype("<i8").tobytes())
        faults = [self.faults.profile, self.faults.scale, self.faults.seed]
        return [checksum, *faults, *["furnished"] * self.furnished]
