"""Nav2's FollowPath and Spin over rclpy. Only the executor's thread may call any of it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from nav2_msgs.action import FollowPath, Spin
from rclpy.action import ActionClient
from std_msgs.msg import Header

from xiao_hei_vln.messages import Waypoint
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.markers import heading_path
from xiao_hei_vln.ros.rgbd.discovery import resolved, within
from xiao_hei_vln.ros.rgbd.frames import listed
from xiao_hei_vln.ros.rgbd.nav2 import Action, GoalState

ACTIONS: dict[Action, Any] = {"follow_path": FollowPath, "spin": Spin}
# Half a turn at Nav2's least rotational speed takes 8 s.
SPIN_SECONDS = 20
_FEEDBACK = "/_action/feedback"
_ENDS: dict[int, GoalState] = {
    GoalStatus.STATUS_SUCCEEDED: "succeeded",
    GoalStatus.STATUS_CANCELED: "canceled",
}


class LockedClient(ActionClient):  # type: ignore[misc]
    """Hold `sending` round each request.

    rclpy notes a request only after it has sent it, and drops a reply that the executor's thread
    takes in between. That goal could then never be cancelled.
    """

    def __init__(self, node: Any, kind: Any, name: str) -> None:
        self.sending = threading.RLock()
        super().__init__(node, kind, name)

    def take_data(self) -> Any:
        with self.sending:
            return super().take_data()


class _SentGoal:
    def __init__(self, client: Any, goal: Any) -> None:
        self.feedbacks, self.error = 0, ""
        self._sending = client.sending
        with self._sending:
            self._reply = client.send_goal_async(goal, feedback_callback=self._count)
        self._result: Any = None

    def _count(self, _: Any) -> None:
        self.feedbacks += 1

    def state(self) -> GoalState:
        if not self._reply.done():
            return "pending"
        if not self._reply.result().accepted:
            return "rejected"
        with self._sending:
            self._result = self._result or self._reply.result().get_result_async()
        if not self._result.done():
            return "running"
        self.error = error_name(self._result.result().result)
        return _ENDS.get(self._result.result().status, "aborted")

    def cancel(self) -> None:
        with self._sending:
            self._reply.result().cancel_goal_async()


def error_name(result: Any) -> str:
    """Jazzy's code, by the name of its constant. Humble has none."""
    if not (code := getattr(result, "error_code", 0)):
        return ""
    kind = type(result)
    names = [name for name in dir(kind) if name.isupper() and getattr(kind, name) == code]
    return " ".join([*names[:1], f"(error {code})"])


class Nav2Servers:
    """The two action clients.

    Attributes:
        names: Of each action whose server has been found.
    """

    def __init__(self, node: Any, profile: RosNames, map_frame: Callable[[], str]) -> None:
        self._node, self._profile, self._map_frame = node, profile, map_frame
        self.names: dict[Action, str] = {}
        self._clients: dict[Action, Any] = {}
        self._choices: dict[Action, list[str]] = {action: [] for action in ACTIONS}

    def survey(self, types: dict[str, str]) -> None:
        """Find the servers among the published topics, by their feedback's type."""
        for action in ACTIONS.keys() - self._clients.keys():
            kind, usual = ACTIONS[action], self._usual_name(action)
            feedback = f"nav2_msgs/action/{kind.__name__}_FeedbackMessage"
            served = [t.removesuffix(_FEEDBACK) for t, each in types.items() if each == feedback]
            self._choices[action], near = served, within(served, self._profile.namespace)
            only = len(near) == 1 and not getattr(self._profile, f"{action}_action")
            if usual in served or only:
                self.names[action] = usual if usual in served else near[0]
                self._clients[action] = LockedClient(self._node, kind, self.names[action])

    def problem(self, action: Action) -> str | None:
        if action in self._clients and self._clients[action].server_is_ready():
            return None
        text = f"{self.names.get(action) or self._usual_name(action)} has no action server. "
        if action not in self._clients and self._choices[action]:
            return f"{text}Set ros.{action}_action to one of: {listed(self._choices[action])}"
        return f"{text}Start Nav2's {'behavior' if action == 'spin' else 'controller'}_server"

    def follow_path(self, waypoints: Sequence[Waypoint]) -> _SentGoal:
        # Stamps of 0 make Nav2 use its newest transform, however long the path takes.
        goal = FollowPath.Goal(path=heading_path(waypoints, Header(frame_id=self._map_frame())))
        for name in ("controller_id", "goal_checker_id", "progress_checker_id"):
            if hasattr(goal, name):  # Humble lacks the last
                setattr(goal, name, getattr(self._profile, name))
        return _SentGoal(self._clients["follow_path"], goal)

    def spin(self, radians: float) -> _SentGoal:
        goal = Spin.Goal(target_yaw=float(radians), time_allowance=Duration(sec=SPIN_SECONDS))
        return _SentGoal(self._clients["spin"], goal)

    def close(self) -> None:
        for client in self._clients.values():
            client.destroy()

    def _usual_name(self, action: Action) -> str:
        name = getattr(self._profile, f"{action}_action") or action
        return resolved(name, self._profile.namespace)
