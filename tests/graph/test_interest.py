"""Where the search for a missing thing goes first."""

import pytest

from tests.navigation.rooms import block, survey, two_rooms
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.mission.interest import labels_to_search_by, offer_views
from xiao_hei_vln.mission.workspace import Maps, Workspace
from xiao_hei_vln.perception.mapping.object_map import ObjectMap


def searching(question, *known):
    """A robot in the doorway between two rooms, neither of which the camera has seen."""
    space = Workspace(Maps(survey(two_rooms()), ObjectMap((0, 0, 0.1))))
    space.move_to(OdomPose.planar(2, 2, 0))
    space.task, space.known = parse_question(question), {item.object_id: item for item in known}
    space.solution = solve(space.task, known)
    return space


@pytest.mark.parametrize("kitchen_is_east", [False, True])
def test_the_likelier_room_is_searched_first(kitchen_is_east):
    fridge = block(1, "refrigerator", 6 if kitchen_is_east else -2, -1, 0.7, 0.7, 1.8)
    (view, *_) = offer_views({"seconds": 0}, searching("Find the kettle.", fridge), "directed")
    assert (view.xy[0] > 2) == kitchen_is_east


def test_landmarks_are_asked_for_only_once_a_search_drags_on():
    space = searching("Find the kettle.")
    early, late = (
        labels_to_search_by({"labels": ["kettle"], "decisions": n}, space) for n in (0, 2)
    )
    assert early == ["kettle"]
    assert late == ["kettle", "refrigerator", "kitchen counter"]
