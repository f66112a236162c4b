"""Lidar and terrain as the robot's messages."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from xiao_hei_vln.messages import Header, LidarScan, TerrainMap
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.base_stack.terrain import LOCAL, SWEEP_SECONDS, WIDE, Terrain, extended_points
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.sensors.lidar import Lidar, Pose, Sweep
from xiao_hei_vln.sim.solids.stage import Surfaces, stage_of

if TYPE_CHECKING:
    from xiao_hei_vln.sim.world import World


class RangeSensors:
    """The lidar and the two terrain maps that it feeds."""

    def __init__(self, stage: Surfaces, faults: Faults) -> None:
        self._lidar = Lidar(stage, faults)
        self.local, self._wide = Terrain(LOCAL), Terrain(WIDE)
        self._latest: tuple[Sweep, Pose, int] | None = None

    def look_at(self, stage: Surfaces, faults: Faults) -> None:
        """Sweep other surfaces from now on. The terrain maps keep what they hold."""
        self._lidar = Lidar(stage, faults)

    def sense(self, pose: Pose, number: int) -> None:
        sweep = self._lidar.sweep(pose, number)
        for terrain in (self.local, self._wide):
            terrain.add(sweep, number, pose[0], pose[1])
        self._latest = sweep, pose, number

    def messages(self, seconds: float | None = None) -> dict[str, Any]:
        """The three clouds under their names in VLMInput, or nothing before the first sweep."""
        if self._latest is None:
            return {}
        sweep, (x, y, _), number = self._latest
        stamp = number * SWEEP_SECONDS if seconds is None else seconds
        registered = sweep.points.compress(sweep.returned, axis=0)
        extended = extended_points(self.local, self._wide, x, y)
        header = Header.at(stamp)
        return {
            "registered_scan": LidarScan(header=header, points=registered),
            "terrain_local": TerrainMap(header=header, points=self.local.points.copy()),
            "terrain_ext": TerrainMap(header=header, points=extended, range="ext_20m"),
        }

    def state(self) -> list[str]:
        return [self.local.state(), self._wide.state()]

    def restore(self, state: list[str], poses: list[Pose], started: bool) -> None:
        """`poses` are those of every sweep so far."""

        def sweep_again(number: int) -> Sweep:
            return self._lidar.sweep(poses[number], number)

        last = len(poses) - 1
        for terrain, saved in zip((self.local, self._wide), state, strict=True):
            terrain.restore(saved, sweep_again)
            terrain.publish(last, *poses[last][:2])
        self._latest = (sweep_again(last), poses[last], last) if started else None


def scan_at(
    scene_or_world: Scene | World, x: float, y: float, yaw: float, seconds: float = 0.0
) -> tuple[LidarScan, TerrainMap]:
    """One sweep from any pose, and the local terrain in it. A world lends its shapes and noise."""
    if isinstance(scene_or_world, Scene):
        stage: Surfaces = stage_of(scene_or_world)
        faults = Faults()
    else:
        stage, faults = scene_or_world.stage, scene_or_world.faults
    sensors = RangeSensors(stage, faults)
    sensors.sense((x, y, yaw), round(seconds / SWEEP_SECONDS))
    messages = sensors.messages(seconds)
    return messages["registered_scan"], messages["terrain_local"]
