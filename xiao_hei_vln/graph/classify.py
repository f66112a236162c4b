"""The first node: turn the question into a task."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import STATE_VERSION, State, save_point
from xiao_hei_vln.mission.state import merged
from xiao_hei_vln.mission.task import start_task
from xiao_hei_vln.policy.decisions import Decision
from xiao_hei_vln.policy.reading import draft_of, read_question


def classify(state: State, runtime: Runtime[Context]) -> State:
    """Runs on the first tick, and once more if the model had not read the question by then."""
    context, space = runtime.context, runtime.context.workspace(state)
    warming, more_labels = (
        context.policy.is_warming,
        context.replay.labels if context.replay else (),
    )
    if "task" in state and warming:
        return {}
    if "task" not in state and _looks_first(context) and (draft := draft_of(state["question"])):
        return merged(
            State(state_version=STATE_VERSION, provisional=True),
            start_task(space, draft, context.clock.now(), more_labels),
            save_point(context.tick.seconds),
        )

    task, result, choice = read_question(context.policy, space)
    assert choice.call is not None
    decision = Decision.of(choice.call, result, space, context.clock.now(), receipt=choice.receipt)
    context.decisions.append(decision)

    return merged(
        State(state_version=STATE_VERSION, provisional=warming),
        choice.update,
        start_task(space, task, context.clock.now(), more_labels),
        decision.update,
        save_point(context.tick.seconds),
    )


def _looks_first(context: Context) -> bool:
    """Whether a look for the grammar's nouns can be under way while the model reads."""
    has_picture = context.tick.snapshots[-1].image is not None and not context.tick.held
    is_ready = context.policy.model is not None and not context.policy.is_warming
    return is_ready and has_picture and context.has_slow_looks and not context.replay
