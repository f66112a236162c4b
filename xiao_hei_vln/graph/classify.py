"""The first node: turn the question into a task."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import STATE_VERSION, State, save_point
from xiao_hei_vln.mission.state import merged
from xiao_hei_vln.mission.task import start_task
from xiao_hei_vln.policy.decisions import Decision
from xiao_hei_vln.policy.reading import read_question


def classify(state: State, runtime: Runtime[Context]) -> State:
    """Runs on the first tick, and once more if the model was still warming up then."""
    context, space = runtime.context, runtime.context.workspace(state)
    warming = context.policy.is_warming
    if "task" in state and warming:
        return {}

    task, result, choice = read_question(context.policy, space)
    assert choice.call is not None
    decision = Decision.of(choice.call, result, space, context.clock.now(), receipt=choice.receipt)
    context.decisions.append(decision)

    more_labels = context.replay.labels if context.replay else ()
    return merged(
        State(state_version=STATE_VERSION, provisional=warming),
        choice.update,
        start_task(space, task, context.clock.now(), more_labels),
        decision.update,
        save_point(context.tick.seconds),
    )
