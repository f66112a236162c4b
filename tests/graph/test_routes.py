"""Instructions that cannot be driven as they are put."""

import numpy as np
import pytest

from tests.graph.harness import loop, settings
from tests.sim.driving import room, scene_of
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.runtime.responder import Responder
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
