"""One world with one agent in it, stepped from decision to decision."""

from __future__ import annotations

import copy
from dataclasses import replace

from langgraph.runtime import Runtime

from xiao_hei_vln.episode import obey, sense
from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.explore import explore, is_ready_to_decide, monitor
from xiao_hei_vln.graph.graph import route_start
from xiao_hei_vln.graph.perceive import perceive
from xiao_hei_vln.graph.state import Call, State, merged
from xiao_hei_vln.messages import VLMInput, VLMOutput
from xiao_hei_vln.mission.goals import Update
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.world import World
from xiao_hei_vln.studio.agent import SteppedResponder
from xiao_hei_vln.studio.state import Setup


class Simulation:
    """Between two of the graph's nodes it always stands in the middle of a tick.

    Attributes:
        snapshot: That tick's. None before the first.
        perceived: What `perceive` made of it. Only perceiving shows whether a tick holds a
            decision, and a snapshot must not be mapped twice, so the result waits here.
        call: What `explore` chose, by which an edited call is known. `call_id` is its message's.
    """

    def __init__(self, setup: Setup, settings: Settings) -> None:
        urls = settings.qwen_vllm_base_url, settings.qwen_ollama_base_url
        if settings.provider == "qwen" and not any(urls):
            raise InputError(
                "Studio does not start vLLM, since each fork would start another. "
                "Set XIAO_HEI_QWEN_VLLM_BASE_URL or XIAO_HEI_QWEN_OLLAMA_BASE_URL"
            )
        self.setup, self.settings = setup, settings
        self.world = World(open_scene(setup.scene), faults=setup.faults, seed=setup.seed)
        detector = None if settings.detector else self.world.detector
        self.agent = SteppedResponder(settings, setup.question, detector)
        self.context = self.agent.context
        self.runtime = Runtime(context=self.context)
        self.snapshot: VLMInput | None = None
        self.perceived: Update | None = None
        self.call: Call | None = None
        self.call_id = ""

    def advance(self, state: State) -> tuple[State, VLMOutput | None]:
        """Drive on until a decision is due, or until the final answer, which is returned too."""
        ran = True
        while True:
            if self.snapshot:
                output = self.agent.finish(self.snapshot, state if ran else None)
                obey(self.world, output)
                if self.agent.is_done():
                    return state, output
                self.world.step(1 / self.settings.vlm_tick_hz)
            if self.world.time > self.settings.time_limit:
                raise XiaoHeiError("no answer came before the time limit")
            self.snapshot, self.perceived = self.sense(), None
            ran = self.agent.open(self.snapshot)
            if not ran:
                continue
            if route_start(state) == "classify":
                return state, None
            self.perceived = perceive(state, self.runtime)
            seen = merged(state, self.perceived)
            if _would_decide(seen, self.context):
                return state, None
            state = merged(seen, explore(seen, self.runtime))

    def sense(self) -> VLMInput:
        return sense(self.world, self.setup.question, self.settings)

    def close(self) -> None:
        self.agent.close()


def _would_decide(state: State, context: Context) -> bool:
    """Try `explore`'s watch on a copy of the workspace, since it may replan or halt."""
    space = copy.copy(context.space)
    vars(space).update({k: list(v) for k, v in vars(space).items() if isinstance(v, list)})
    trial = replace(context, space=space)
    return is_ready_to_decide(merged(state, monitor(state, trial)), trial)
