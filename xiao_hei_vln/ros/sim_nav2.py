"""Nav2's FollowPath and Spin servers, in front of the simulated robot's controller.

Everything here runs on the executor's one thread. Nothing watches the client, so when it dies the
robot drives on.
"""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from nav2_msgs.action import FollowPath, Spin
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.duration import Duration
from rclpy.task import Future

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import OdomPose, Quaternion
from xiao_hei_vln.ros.sim_names import ODOM_FRAME, SimNames
from xiao_hei_vln.ros.sim_tf import TransformTree
from xiao_hei_vln.sim.rgbd.world import RgbdWorld
from xiao_hei_vln.sim.sensors.odometry import Drift

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
# The ids of the plugins in Nav2's default parameters. The profile's are known too.
_PLUGINS = {
    "controller_id": "FollowPath",
    "goal_checker_id": "general_goal_checker",
    "progress_checker_id": "progress_checker",
}


@dataclass
class _Running:
    action: Any
    handle: Any
    result: Future
    began: float
    end: complex = 0j


class Nav2Servers:
    """Attributes:
    active: While it is False, and before the sensors have started, goals are rejected.
    conflicts: How many goals came while one of the other action ran. Nav2 would obey both.
    """

    def __init__(self, node: Any, world: RgbdWorld, names: SimNames, tree: TransformTree) -> None:
        self._world, self._names, self._tree = world, names, tree
        self._running: _Running | None = None
        self.active, self.conflicts = True, 0
        for action, name in ((FollowPath, names.follow_path), (Spin, names.spin)):
            ActionServer(
                node,
                action,
                name,
                partial(self._execute, action),
                goal_callback=self._on_goal,
                cancel_callback=lambda _: CancelResponse.ACCEPT,
            )
        node.create_timer(POLL_SECONDS, self._poll)

    def abort(self) -> None:
        """Give up the running goal, if there is one, with the code UNKNOWN."""
        if self._running:
            self._fail(self._running.action.Result.UNKNOWN)

    def _on_goal(self, _: Any) -> GoalResponse:
        return GoalResponse.ACCEPT if self.active and self._world.started else GoalResponse.REJECT

    async def _execute(self, action: Any, handle: Any) -> Any:
        self._poll()
        if self._running:
            if self._running.action is not action:
                self.conflicts += 1
                log.warning("FollowPath and Spin overlap. Nav2 would obey both, so cancel first")
            self._finish("abort")
        running = self._running = _Running(action, handle, Future(), self._world.time)
        try:
            if action is Spin:
                self._world.spin(handle.request.target_yaw)
            else:
                self._follow(running, handle.request)
        except InputError as error:
            log.warning("Aborting a goal: %s", error)
            self._fail(Spin.Result.UNKNOWN if action is Spin else FollowPath.Result.INVALID_PATH)
        return await running.result

    def _follow(self, running: _Running, goal: Any) -> None:
        given, path = self._world.profile.ros, goal.path
        to_map = {self._names.map_frame: Drift(), ODOM_FRAME: self._tree.correction}.get(
            path.header.frame_id
        )
        if any(getattr(goal, k) not in ("", v, getattr(given, k)) for k, v in _PLUGINS.items()):
            self._fail(FollowPath.Result.INVALID_CONTROLLER)
        elif not path.poses:
            self._fail(FollowPath.Result.INVALID_PATH)
        elif to_map is None:
            self._fail(FollowPath.Result.TF_ERROR)
        else:
            places = [stamped.pose.position for stamped in path.poses]
            points = [to_map.believed(complex(place.x, place.y)) for place in places]
            q = path.poses[-1].pose.orientation
            yaw = OdomPose(orientation=Quaternion(x=q.x, y=q.y, z=q.z, w=q.w)).yaw
            running.end = points[-1]
            self._world.follow_path([(p.real, p.imag) for p in points], yaw + to_map.turn)

    def _poll(self) -> None:
        if (running := self._running) is None:
            return
        goal, request = self._world.goal, running.handle.request
        if running.handle.is_cancel_requested:
            self._world.cancel()
            self._finish("canceled")
        elif goal.status != "active":
            self._finish("succeed" if goal.status == "succeeded" else "abort", goal.error_code)
        elif running.action is FollowPath:
            pose = self._world.base_pose()
            left = abs(running.end - complex(*pose.xy))
            speed = pose.linear_velocity.x if pose.linear_velocity else 0.0
            running.handle.publish_feedback(FollowPath.Feedback(distance_to_goal=left, speed=speed))
        elif self._world.time - running.began > _seconds(request.time_allowance):
            self._fail(Spin.Result.TIMEOUT)
        else:
            turned = request.target_yaw - goal.yaw
            running.handle.publish_feedback(Spin.Feedback(angular_distance_traveled=turned))

    def _fail(self, error_code: int) -> None:
        self._world.abort(error_code)
        self._finish("abort", error_code)

    def _finish(self, how: str, error_code: int = 0) -> None:
        running, self._running = self._running, None
        assert running is not None
        result = running.action.Result(error_code=error_code)
        if running.action is Spin:
            result.total_elapsed_time = Duration(seconds=self._world.time - running.began).to_msg()
        getattr(running.handle, how)()
        running.result.set_result(result)


def _seconds(allowance: Any) -> float:
    """Zero means no limit."""
    return allowance.sec + allowance.nanosec * 1e-9 or math.inf
