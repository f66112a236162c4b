"""Episodes in the flat with a loopback model, which by default does what the request says."""

from tests.models.servers import ModelServer
from tests.prompts.reader import read
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene

FLAT = open_scene(None)
COUNT, FIND, DRIVE = bundled_cases()[:3]


def play(
    question,
    answer=read,
    *,
    wire="ollama",
    script=(),
    scene=FLAT,
    run_dir=None,
    context=4096,
    **settings,
):
    """The result, and the requests that the server saw."""
    with ModelServer(wire, answer, context=context) as server:
        server.script(*script)
        result = run_episode(scene, question, server.settings(**settings), run_dir=run_dir)
    return result, server.seen


def reading(task, otherwise=read):
    """A model that parses the question its own way."""
    return lambda seen: task if "set_task" in seen.tools else otherwise(seen)


def score(case, result, scene=FLAT):
    return score_case(
        case, scene, result.answer, track=result.trajectory, seconds=result.sim_seconds
    )


def is_right(case, result):
    points = score(case, result)
    return points.iou >= 0.25 if case.type == "object_reference" else points.full


def moves(result):
    return [(row["by"], row["tool"]) for row in result.decisions[1:]]
