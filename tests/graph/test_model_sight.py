"""The model sees what it decides about, and its corrections reach the answer."""

import math
import random

import numpy as np
import pytest
from scipy import ndimage

from tests.graph.harness import COUNT, loop, settings
from tests.graph.model_harness import FLAT, moves, play
from tests.models.servers import ModelServer
from tests.prompts.chaos import at_random
from tests.prompts.reader import call, letters, listed, read, tally
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.mission.pointing import MapFrame, layout_of
from xiao_hei_vln.mission.state import Tally
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy.counting import measure
from xiao_hei_vln.policy.news import news
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.sim.world import World
from xiao_hei_vln.tools.base import Refusal, ToolContext, run_tool
from xiao_hei_vln.tools.navigation import by_step
from xiao_hei_vln.tools.registry import tool_named

slow = pytest.mark.slow


@pytest.fixture
def space():
    """After the first look at the sofa, whose two yellow pillows are counted."""
    world = World(FLAT)
    responder = Responder(settings(), detector=world.detector, record=False)
    loop(world, responder, COUNT, 1.5)
    yield responder.workspace()
    responder.close()


def counted(space):
    return [candidate.object_ids[0] for candidate in space.solution.target.chosen]


def run(space, tool, **arguments):
    _, update = run_tool(tool_named(tool), ToolContext(space), {**arguments, "rationale": ""})
    space = space.after(update)
    space.observations.apply(space.state.get("corrections", ()))
    space.observations.refresh()
    return space


def test_an_excluded_object_stays_on_the_map_and_leaves_every_tally(space):
    first, second = counted(space)
    space = run(space, "exclude_objects", object_ids=[first])
    assert counted(space) == [second] and first in space.known
    tallies = [Tally(xy=[0, 0], object_ids=[first, second]), Tally(xy=[1, 0], object_ids=[second])]
    assert measure(tallies, space).objection() is None
    assert len(counted(run(space, "correct_object", object_id=first, label="pillow"))) == 2


def test_two_ids_become_one(space):
    first, second = counted(space)
    space = run(space, "merge_objects", first_id=first, second_id=second)
    assert space.item(first) is space.item(second) is not None


@slow
def test_a_missed_object_is_placed_where_the_model_points():
    """The red vase is not among the detector's labels, and is found by its pixels alone."""

    def pointing(seen, _):
        picture = seen.images[0].astype(int)
        height, width = picture.shape[:2]
        ahead = picture[: height // 2, : width // 2]
        blobs = ndimage.label(
            (ahead[..., 0] > 2.5 * ahead[..., 1:].max(-1)) & (ahead[..., 0] > 90)
        )[0]
        y, x = ndimage.find_objects(blobs)[np.bincount(blobs.ravel())[1:].argmax()]
        sides = x.start / width, y.start / height, x.stop / width, y.stop / height
        box = zip(("left", "top", "right", "bottom"), (round(1000 * s) for s in sides), strict=True)
        return call(seen, "point_at_object", label="vase", **dict(box))

    result, _ = play(COUNT, script=[None, pointing], qwen_max_ticks=2, show_images=True)
    (vase,) = (item for item in result.objects if item.label == "vase")
    assert np.linalg.norm(np.subtract(vase.box.center, FLAT.objects[27].box.center)) < 0.15


@slow
def test_candidates_are_checked_blind_before_the_commit_and_the_tally_follows():
    def answer(seen):
        if "name_pictures" not in seen.tools:
            return read(seen)
        names = ["none"] * len(letters(seen))
        return ToolCall("name_pictures", {"labels": names, "looks": names, "rationale": ""})

    result, seen = play(COUNT, answer, show_images=True)
    (check,) = (each for each in seen if "name_pictures" in each.tools)
    assert not {"pillow", "yellow", "sofa"} & set((check.system + check.user).lower().split())
    before, after = seen[seen.index(check) - 1], seen[seen.index(check) + 1]
    assert tally(before)[1] == 2 and tally(after)[1] == 0
    assert "tallies disagree" not in after.user
    assert result.fallbacks == 0


@slow
def test_an_early_answer_waits_for_the_check():
    def hasty(seen):
        eager = "commit_object" in seen.tools
        return call(seen, "commit_object", object_id=listed(seen)[0]) if eager else read(seen)

    result, seen = play("Find the pillow closest to the floor lamp.", hasty, show_images=True)
    assert [tool for _, tool in moves(result)] == [
        "commit_object",
        "name_pictures",
        "commit_object",
    ]
    assert len(seen) == 3 and result.fallbacks == 0  # the answer is not asked for again


@slow
def test_one_call_sends_the_robot_round_several_viewpoints():
    result, seen = play(COUNT)
    asked = [
        row for row in result.decisions if (row["by"], row["tool"]) == ("model", "go_to_viewpoint")
    ]
    assert len(result.state["tried"]) > len(asked) > 0 and result.answer.value == 2
    assert len(seen) == len(asked) + 2  # with the reading and the commit


@slow
@pytest.mark.parametrize("question", [COUNT, "Go to the armchair, then stop at the bookcase."])
def test_a_model_that_answers_at_random_does_no_harm(question):
    with ModelServer("vllm", at_random(random.Random(0))) as server:
        result = run_episode(FLAT, question, server.settings(show_images=True, qwen_max_ticks=15))
    assert result.answer and not result.collisions and result.sim_seconds < 600


@pytest.mark.parametrize(
    ("ids", "steps"),
    [
        ([7], None),
        ([7, 8], {1: [7, 8]}),
        ([7, 8, 9], {1: [7, 8], 2: [9]}),
        ([6, 7, 8, 9], {0: [6]}),
    ],
)
def test_a_routes_ids_start_at_the_next_step_unless_all_are_given(ids, steps):
    if steps is None:
        with pytest.raises(Refusal, match="two for a passage"):
            by_step(ids, [1, 2, 1], done=1)
    else:
        assert steps.items() <= by_step(ids, [1, 2, 1], done=1).items()


def said(space, tool, **arguments):
    return run_tool(tool_named(tool), ToolContext(space), {**arguments, "rationale": ""})


def test_a_verdict_is_evidence_on_the_questions_own_words(space):
    first, second = counted(space)
    denied = run(space, "judge_objects", object_ids=[first], words="yellow", holds=False)
    assert counted(denied) == [second]
    other = next(
        i for i, o in space.known.items() if o.label == "pillow" and i not in (first, second)
    )
    granted = run(space, "judge_objects", object_ids=[other], words="Are yellow", holds=True)
    assert other in counted(granted)
    moved = run(space, "judge_objects", object_ids=[first], words="on the sofa", holds=False)
    assert counted(moved) == [second]
    with pytest.raises(Refusal, match="one of: yellow; on the sofa"):
        said(space, "judge_objects", object_ids=[first], words="not on the sofa", holds=True)


def test_a_point_in_the_picture_or_on_the_map_is_where_the_robot_goes(space):
    # In the view ahead, a camera 0.85 m up has the floor 1.5 m off this far below the horizon.
    row = (0.28 + 0.85 / 1.5 / 2 / math.tan(math.radians(51))) / 1.2
    _, update = said(space, "go_to_point", picture=1, x=250, y=round(1000 * row))
    assert math.dist(update["goal"]["xy"], (1.4, 0)) < 0.5
    place = (
        space.state["viewpoints"][0]["xy"] if space.state["viewpoints"] else update["goal"]["xy"]
    )
    ((across, down),) = MapFrame.of(space).to_shares([place])
    _, update = said(space, "go_to_point", picture=2, x=round(500 * across), y=round(1000 * down))
    assert math.dist(update["goal"]["xy"], place) < 0.35
    with pytest.raises(Refusal, match="at most 500"):
        said(space, "go_to_point", picture=2, x=700, y=500)


def test_a_zoom_at_the_top_edge_shows_what_is_above_the_picture(space):
    zoomed = run(space, "zoom_in", left=700, top=0, right=800, bottom=100)
    (view,) = layout_of(zoomed).views
    assert view.yaw == pytest.approx(90, abs=1) and view.pitch + view.fov / 2 >= 60
    whole = run(zoomed, "zoom_in", left=0, top=0, right=1000, bottom=1000)
    assert len(layout_of(whole).views) == 4


def test_pointing_gives_the_id_that_the_map_then_has(space):
    before = set(space.known)
    box = {"label": "lamp", "left": 600, "top": 150, "right": 640, "bottom": 260}
    text, _ = said(space, "point_at_object", **box)
    assert set(space.known) == before
    (new,) = set(run(space, "point_at_object", **box).known) - before
    assert text == f"The lamp is id {new}."


def test_a_merge_that_the_model_did_not_ask_for_is_reported(space):
    first, second = sorted(counted(space))
    space = space.after({"told": {"object_ids": [first, second], "steps_done": 0}})
    assert not news(space)
    space.maps.objects.merge(first, second)
    assert news(space) == [f"id {second} and id {first} are one object, now {first}"]


def test_a_chosen_viewpoint_is_the_end_of_the_drive():
    def one_by_one(seen):
        usual = read(seen)
        return call(seen, usual.name, viewpoint_id=1) if "viewpoint_id" in usual.args else usual

    result, seen = play(COUNT, one_by_one, qwen_max_ticks=4)
    assert len(result.state["tried"]) == moves(result).count(("model", "go_to_viewpoint")) > 1
    assert all(
        "commit_count" in each.tools and "Detected from here" in each.user for each in seen[1:]
    )


def test_what_is_ruled_out_is_never_counted_but_can_be_found_as_a_last_resort(space):
    both = counted(space)
    space = run(space, "exclude_objects", object_ids=both)
    assert not set(counted(space)) & set(both)
    task = parse_question("Find a yellow pillow on the sofa.").model_dump(mode="json")
    assert counted(space.after({"task": task}))[0] in both


def test_one_blind_close_up_rules_a_sure_object_out_of_this_question_only(space):
    first, second = counted(space)
    space = run(space, "correct_object", object_id=first, label="pillow")
    space = run(space.after({"checking": [first]}), "name_pictures", labels=["none"], looks=[""])
    assert counted(space) == [second]
    assert space.known[first].is_confirmed
