"""The control loop of the simulator, a bag, a recorded run and the challenge's node."""

from __future__ import annotations

from typing import Protocol

from xiao_hei_vln.messages import VLMInput, VLMOutput


class World(Protocol):
    def sense(self) -> VLMInput | None:
        """The present snapshot, with the question. None once there is nothing more."""

    def act(self, output: VLMOutput | None, *, final: bool) -> None:
        """Take a waypoint or the final answer, and go on to the next tick."""


class Agent(Protocol):
    def respond(self, snapshot: VLMInput) -> VLMOutput | None: ...
    def is_done(self) -> bool: ...


def step(world: World, agent: Agent, snapshot: VLMInput) -> VLMOutput | None:
    """One tick. Returns the final answer once there is one. Under ROS, a timer calls this."""
    output = agent.respond(snapshot)
    final = agent.is_done()
    world.act(output, final=final)
    return output if final else None


def run(world: World, agent: Agent) -> VLMOutput | None:
    """Tick until the final answer, or until the world has nothing more to show."""
    while snapshot := world.sense():
        if answer := step(world, agent, snapshot):
            return answer
    return None
