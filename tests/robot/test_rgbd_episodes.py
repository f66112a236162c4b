"""The simulated RGB-D robot, from the question to the answer."""

from tests.conversation.small import THINGS, hasty, room
from xiao_hei_vln import run_episode


def test_it_counts_and_finds_what_stands_behind_it():
    scene, settings = room(*THINGS), hasty(robot="rgbd")
    count = run_episode(scene, "How many vases are on the table?", settings)
    assert (count.answer.value, count.collisions) == (2, 0)
    found = run_episode(scene, "Find the sofa.", settings)
    sofa = next(item for item in THINGS if item.label == "sofa")
    assert sofa.box.distance_xy((found.answer.center.x, found.answer.center.y)) == 0
