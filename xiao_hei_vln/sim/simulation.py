"""What every simulated robot has: a scene, a clock, a camera, drift and collisions."""

from __future__ import annotations

import cmath
import math
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.geometry import Box, wrap_angle
from xiao_hei_vln.messages import (
    ChallengeQuestion,
    OdomPose,
    Stamp,
    Vector3,
    VLMInput,
    WaypointPathResponse,
)
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.base_stack.stack import BEAT
from xiao_hei_vln.sim.base_stack.terrain import SWEEP_SECONDS
from xiao_hei_vln.sim.base_stack.vehicle import RESOLUTION
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.furnished.stage import FurnishedStage, furnished_stage
from xiao_hei_vln.sim.packing import pack, unpack
from xiao_hei_vln.sim.sensors.detector import SimDetector
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.sensors.odometry import Drift, Odometry, pose_between
from xiao_hei_vln.sim.solids.stage import WORLDS, Stage, stage_of

_SWEEP_BEATS = round(SWEEP_SECONDS / BEAT)


class Simulation(ABC):
    """The robot starts at the origin, facing +x. Its methods may be called from any thread.

    `world="furnished"` fills the boxes with meshes from the folder `furniture`, chosen by the seed.
    With `draft`, its pictures have half the resolution: enough for the simulated detector.

    Attributes:
        collisions: How often the centre has come within `radius` of a shape below `height`.
        faults: The profile in force. Its `detection_seconds` are for the caller to let pass.
        state_versions: Those that `restore` reads. `state` writes the last.
    """

    radius: float
    height: float
    state_versions: tuple[int, ...]
    sweeps_a_frame: int

    def __init__(
        self, scene: Scene, faults: Faults, world: str, furniture: Path | None, draft: bool
    ) -> None:
        if world not in WORLDS:
            raise InputError(f"the world must be boxes or furnished, not {world!r}")
        self.furnished, self._furniture, self._draft = world == "furnished", furniture, draft
        self.scene, self.faults = scene, faults
        self.collisions = 0
        self.stage = self._stage_of(scene)
        self._camera = self._new_camera()
        self.detector = SimDetector(self.stage, self._camera, self.faults, self._pose_at)
        self._keys = {thing.object_id: index for index, thing in enumerate(scene.objects)}
        self._floor_key = len(scene.objects)
        self._nanoseconds = self._beats = 0
        self._poses: list[Pose] = []  # One for each sweep, from time 0.
        self._odometer = Odometry(self.faults)
        self._touching = False
        self._free_to_move = 0.0  # Metres before anything can be touched.
        self._lock = threading.RLock()

    @property
    @abstractmethod
    def pose(self) -> Pose:
        """The true x, y and yaw."""

    @property
    @abstractmethod
    def at_rest(self) -> bool:
        """Neither moving nor about to."""

    @abstractmethod
    def send(self, output: WaypointPathResponse) -> None:
        """Drive as the agent's output says, in place of the last."""

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def _new_camera(self) -> Camera: ...

    @abstractmethod
    def _aim_range_sensors(self) -> None:
        """Make them see `stage`, which has changed."""

    @abstractmethod
    def _sweep(self) -> None:
        """Read the range sensors at the last of `_poses`."""

    @abstractmethod
    def _drive(self) -> None:
        """Move for one beat."""

    @abstractmethod
    def _messages(self) -> dict[str, Any]:
        """The fields of a snapshot, other than the picture's and the question."""

    @abstractmethod
    def _camera_pose(self, believed: Pose, seconds: float) -> OdomPose:
        """The pose that goes with a picture."""

    @abstractmethod
    def _robot_state(self) -> dict[str, Any]: ...

    @abstractmethod
    def _read_robot_state(self, state: dict[str, Any], poses: list[Pose]) -> Callable[[], None]:
        """Raises if it is damaged. Nothing changes until the result is called."""

    @property
    def time(self) -> float:
        return self._nanoseconds / 1e9

    @property
    def started(self) -> bool:
        """Whether the sensors have."""
        return (len(self._poses) - 1) * SWEEP_SECONDS >= self.faults.startup_seconds

    @property
    def drift(self) -> Drift:
        """How the robot's map frame now lies in the scene's. For scoring, never for the agent."""
        with self._lock:
            return self._odometer.drifts[-1]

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

    def put_obstacles(self, boxes: Sequence[Box]) -> None:
        """Stand these in the scene, in place of any put there before. A saved state omits them.

        The range sensors see them and the robot can hit them. The picture does not show them.
        """
        if self.furnished:
            raise InputError("obstacles can be put only in the boxes world")
        first_id = max(thing.object_id for thing in self.scene.objects) + 1
        added = [SceneObject(first_id + i, "column", box) for i, box in enumerate(boxes)]
        with self._lock:
            self.stage = stage_of(Scene(self.scene.name, (*self.scene.objects, *added)).levelled)
            self._aim_range_sensors()
            self._free_to_move = 0.0

    def change_scene(self, scene: Scene) -> None:
        """Go on in a scene where things were moved, added or removed. Any obstacles are gone.

        An object that keeps its id keeps its mesh and its faults. A frame is detected in the scene
        that stands at the time, even if it was taken before.
        """
        with self._lock:
            keys = dict(self._keys)
            for thing in scene.objects:
                keys.setdefault(thing.object_id, max([self._floor_key, *keys.values()]) + 1)
            own = tuple(keys[thing.object_id] for thing in scene.objects)
            self.stage = self._stage_of(scene, own).keyed([*own, self._floor_key])
            self.scene, self._keys, self._free_to_move = scene, keys, 0.0
            self._camera = self._new_camera()
            self._aim_range_sensors()
            stage, camera = self.stage, self._camera
        self.detector.look_at(stage, camera)

    def step(self, seconds: float) -> None:
        """Let time pass. How it is cut into steps makes no difference."""
        if not 0 <= seconds < math.inf:
            raise InputError(f"a step must be finite and not negative, not {seconds}")
        with self._lock:
            self._nanoseconds += round(seconds * 1e9)
            while self._beats < self._nanoseconds // round(BEAT * 1e9):
                before = complex(*self.pose[:2])
                self._drive()
                if moved := abs(complex(*self.pose[:2]) - before):
                    self._watch_for_collision(moved)
                self._beats += 1
                if self._beats % _SWEEP_BEATS == 0:
                    self._sense()

    def snapshot(self, tick_id: int, question: str | None = None) -> VLMInput:
        """The latest message of each sensor. There is none until the sensors have started."""
        with self._lock:
            now = Stamp.from_seconds(self.time)
            fields = self._messages() | (self._latest_image() if self.started else {})
            if question is not None:
                fields["question"] = ChallengeQuestion(text=question, received_at=now)
            return VLMInput(tick_id=tick_id, tick_time=now, **fields)

    def _stage_of(self, scene: Scene, keys: tuple[int, ...] = ()) -> Stage | FurnishedStage:
        level = scene.levelled  # What the sensors report is raised to the scene's floor again.
        if self.furnished:
            return furnished_stage(level, self.faults.seed, self._furniture, keys)
        return stage_of(level)

    def _sense(self) -> None:
        self._poses.append(self.pose)
        self._odometer.add(self.pose)
        if self.started:
            self._sweep()

    def _watch_for_collision(self, moved: float) -> None:
        self._free_to_move -= moved
        if self._free_to_move <= 0:
            self._free_to_move = self.stage.clearance(*self.pose[:2], self.height) - self.radius
            self.collisions += self._free_to_move < 0 and not self._touching
            self._touching = self._free_to_move < 0

    def _odometry_at(self, sweep: int) -> OdomPose:
        """Its twist is the mean between the neighbouring sweeps, as far as they have come."""
        pose, drift = self._poses[sweep], self._odometer.drifts[sweep]
        seconds = sweep * SWEEP_SECONDS
        odometry = self._camera_pose(drift.believed_pose(pose), seconds)
        around = self._poses[max(sweep - 1, 0) : sweep + 2]
        (x0, y0, yaw0), (x1, y1, yaw1) = around[0], around[-1]
        span = max(len(around) - 1, 1) * SWEEP_SECONDS
        body = complex(x1 - x0, y1 - y0) * cmath.rect(1 / span, -pose[2])
        odometry.linear_velocity = Vector3(x=body.real, y=body.imag)
        odometry.angular_velocity = Vector3(z=wrap_angle(yaw1 - yaw0) / span)
        return odometry

    def _latest_image(self) -> dict[str, Any]:
        newest = len(self._poses) - 1
        for sweep in range(newest - newest % self.sweeps_a_frame, -1, -self.sweeps_a_frame):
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
                "version": self.state_versions[-1],
                "setup": self._setup(),
                "nanoseconds": self._nanoseconds,
                "poses": [pack(row) for row in np.rint(np.array(self._poses).T * RESOLUTION)],
                **self._robot_state(),
                "touching": self._touching,
                "collisions": self.collisions,
                "reported_ids": sorted(self.reported_ids),
                "detector_calls": self.detector.calls,
            }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back or forward to a saved moment. A state that does not fit changes nothing."""
        if (version := state.get("version")) not in self.state_versions:
            known = " or ".join(map(str, self.state_versions))
            raise InputError(f"the saved world has version {version}, not {known}")
        if state.get("setup") != self._setup():
            raise InputError("the saved world had another scene, furniture, seed or fault setting")
        try:
            columns = ((unpack(text) / RESOLUTION).tolist() for text in state["poses"])
            poses = [(x, y, yaw) for x, y, yaw in zip(*columns, strict=True)]
            restore_robot = self._read_robot_state(state, poses)
            nanoseconds, collisions = int(state["nanoseconds"]), int(state["collisions"])
            reported, calls = frozenset(state["reported_ids"]), int(state["detector_calls"])
        except (LookupError, TypeError, ValueError, zlib.error) as error:
            raise InputError(f"the saved world is damaged ({error!r})") from error
        with self._lock:
            self._nanoseconds, self._beats = nanoseconds, nanoseconds // round(BEAT * 1e9)
            self._poses, self._odometer = poses, Odometry(self.faults, poses)
            restore_robot()
            self.collisions, self._free_to_move = collisions, 0.0
            self.detector.reported_ids, self.detector.calls = reported, calls

    def _setup(self) -> list[Any]:
        boxes = np.array([(*thing.box.center, *thing.box.size) for thing in self.scene.objects])
        checksum = zlib.crc32(np.rint(boxes * 1000).astype("<i8").tobytes())
        faults = [self.faults.profile, self.faults.scale, self.faults.seed]
        return [checksum, *faults, *["furnished"] * self.furnished]
