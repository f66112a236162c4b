"""Instructions that cannot be driven as they are put."""

import re

import numpy as np
import pytest

from tests.graph.harness import loop, settings
from tests.navigation.rooms import block, survey, two_rooms
from tests.sim.driving import room, scene_of
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.mission.answers import stop_answer
from xiao_hei_vln.mission.confidence import confidence_in
from xiao_hei_vln.mission.goals import head_for_next_step
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.mission.progress import REPLANNING, check_progress, evidence
from xiao_hei_vln.mission.route import new_route, refresh, shortcomings
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.world import World

TABLE = ("table", (2.6, 1.3, 0.35), (1.0, 0.8, 0.7))
SCENE = scene_of(TABLE, ("sofa", (1.5, -1.9, 0.4), (1.8, 0.8, 0.8)), *room(-1, -2.4, 4, 2.4))
HURRIED = {"exploration_max_seconds": 8}


def metres_from(index, xy):
    return SCENE.objects[index].box.distance_xy(xy)


def test_an_object_that_is_never_seen_is_sought_at_its_furniture():
    result = run_episode(SCENE, "Go to the kettle on the table.", settings(**HURRIED))
    assert metres_from(0, result.trajectory[-1][1:]) < 0.8
    assert "was never seen, so the robot went to table" in result.answer.rationale


def test_a_step_that_is_passed_over_is_shown_as_skipped():
    result = run_episode(SCENE, "Go to the piano, then stop at the sofa.", settings(**HURRIED))
    assert metres_from(1, result.trajectory[-1][1:]) < 0.8
    assert result.state["route"]["skipped"] == [0]
    assert "Skipped step 1 (near the piano): it was never seen." in result.answer.rationale
    assert "Drove the route" not in result.answer.rationale
    assert result.state["confidence"] <= 0.5


def test_a_robot_that_starts_beside_a_keep_out_goes_round_it():
    result = run_episode(open_scene(), "Go to the sofa without going on the carpet.", settings())
    boxes = {item.label: item.box for item in reversed(open_scene().objects)}
    track = np.array(result.trajectory)[:, 1:]
    assert boxes["carpet"].distance_xy(track).min() > 0.25
    assert boxes["sofa"].distance_xy(track[-1]) < 1.0
    assert "keep out" not in result.answer.rationale


def test_a_keep_out_that_was_never_located_is_named():
    question = "Stop at the sofa, avoiding the path near the piano."
    result = run_episode(SCENE, question, settings(**HURRIED))
    assert metres_from(1, result.trajectory[-1][1:]) < 0.8
    assert "The keep-out (near the piano) was never located." in result.answer.rationale


def test_a_broken_keep_out_is_reported():
    question = "Stop at the sofa, avoiding the path near the sofa."
    space = run_episode(SCENE, "Stop at the sofa.", settings()).space
    forbidden = space.after({"task": parse_question(question).model_dump(mode="json")})
    assert shortcomings(space) == []
    assert shortcomings(forbidden) == ["Did not keep out (near the sofa)."]


@pytest.mark.slow
@pytest.mark.parametrize("far", [300, 3000])
def test_one_wild_pose_neither_moves_the_robot_nor_spoils_the_route(far):
    world = World(SCENE)
    responder = Responder(settings(), detector=world.detector, live=False, record=False)

    def glitch(snapshot):
        if snapshot.tick_id in (5, 12):
            snapshot.pose = snapshot.image_pose = OdomPose.planar(far, far, 0, z=0.75)
        return snapshot

    outputs = loop(world, responder, "Stop at the table.", change=glitch)
    assert responder.is_done() and metres_from(0, world.pose[:2]) < 0.8
    assert np.abs([(o.waypoints[0].x, o.waypoints[0].y) for o in outputs]).max() < 12


def test_a_large_object_that_was_found_does_not_give_way_to_its_small_landmark():
    clock = ("clock", (-0.97, 2.0, 1.5), (0.05, 0.3, 0.3))
    scene = scene_of(("sofa", (3, -1.9, 0.4), (1.8, 0.8, 0.8)), clock, *room(-1, -2.4, 4, 2.4))
    result = run_episode(scene, "Go to the sofa under the clock.", settings(**HURRIED))
    assert scene.objects[0].box.distance_xy(result.trajectory[-1][1:]) < 0.8
    assert "is a guess: nothing that was seen fits its words" in result.answer.rationale


def test_a_count_that_ends_in_doubt_says_why():
    result = run_episode(SCENE, "How many kettles are on the table?", settings(**HURRIED))
    assert re.search(r"In doubt \(0\.\d+\): no kettle was found\.", result.answer.rationale)


def test_a_stop_whose_last_try_fails_far_off_returns_to_the_nearest_place():
    seen = Observations(Maps(survey(two_rooms()), ObjectMap((0, 0, 0.1))))
    stool = block(1, "stool", -2, 0, 0.4, 0.4, 0.5)
    seen.known = {1: stool}
    seen.maps.objects.resolve = lambda object_id: object_id
    for x in (0, -1.1, 1):
        seen.move_to(OdomPose.planar(x, 0, 0))
    task = parse_question("Stop at the stool.").model_dump()
    space = Workspace(seen, {"seconds": 0, "task": task})
    space = space.after(head_for_next_step(space, refresh(new_route(1), space)))
    spent = {**space.state["goal"], "setbacks": REPLANNING.step_setbacks}
    space = space.after({"goal": spent, "evidence_at_decision": evidence(space)})
    update = check_progress(space, "stalled", has_image=True, now=0)
    assert update["goal"]["xy"] == pytest.approx([-1.1, 0], abs=0.2)
    again = check_progress(space.after(update, {"goal": spent}), "stalled", has_image=True, now=0)
    assert again["goal"] is None


def test_meeting_a_step_on_a_replan_leaves_an_unseen_later_one_to_be_sought():
    seen = Observations(Maps(survey(two_rooms()), ObjectMap((0, 0, 0.1))))
    seen.known = {1: block(1, "stool", -2, 0, 0.4, 0.4, 0.5)}
    seen.maps.objects.resolve = lambda object_id: object_id
    seen.move_to(OdomPose.planar(1, 0, 0))
    task = parse_question("Go near the stool, then stop at the piano.").model_dump()
    space = Workspace(seen, {"seconds": 0, "task": task})
    space = space.after(head_for_next_step(space, refresh(new_route(2), space)))
    seen.move_to(OdomPose.planar(*space.state["goal"]["xy"], 0))
    space = space.after({"evidence_at_decision": evidence(space)})
    route = check_progress(space, "arrived", has_image=True, now=0)["route"]
    assert (route["done"], route["skipped"]) == (1, [])


@pytest.mark.parametrize(("rival_x", "least", "most"), [(-1.7, 0.9, 1.0), (2.0, 0.4, 0.75)])
def test_a_route_is_as_sure_as_the_candidates_that_its_track_has_met(rival_x, least, most):
    seen = Observations(Maps(survey(two_rooms()), ObjectMap((0, 0, 0.1))))
    stools = (
        block(1, "stool", -2, 0.3, 0.4, 0.4, 0.5),
        block(2, "stool", rival_x, -0.3, 0.4, 0.4, 0.5),
    )
    seen.known = {item.object_id: item for item in stools}
    seen.maps.objects.resolve = lambda object_id: object_id
    for x in (-0.6, -1.3):
        seen.move_to(OdomPose.planar(x, 0.2, 0))
    task = parse_question("Stop at the stool.").model_dump()
    space = Workspace(seen, {"seconds": 0, "task": task})
    space = space.after({"route": refresh(new_route(1), space)})
    assert least <= confidence_in(stop_answer(space, ""), space) <= most
