"""Nav2's servers, as far as the client can tell."""

from dataclasses import dataclass, field

from xiao_hei_vln.messages import FollowPath, Spin, Waypoint

PATH = FollowPath(waypoints=[Waypoint(x=0, y=0), Waypoint(x=1, y=0)])


def spin_to(heading):
    return Spin(waypoints=[Waypoint(x=0, y=0, heading=heading)])


@dataclass
class Goal:
    request: object
    now: str = "running"
    feedbacks: int = 0
    error: str = ""
    cancels: int = 0

    def state(self):
        return self.now

    def cancel(self):
        assert self.now == "running"
        self.cancels += 1


@dataclass
class Servers:
    goals: list = field(default_factory=list)
    absent: str | None = None
    first_state: str = "running"

    def problem(self, action):
        return self.absent

    def follow_path(self, request):
        self.goals.append(Goal(request, self.first_state))
        return self.goals[-1]

    spin = follow_path
