"""Where the search for a missing thing goes first."""

import pytest

from tests.navigation.rooms import block, survey, two_rooms
from xiao_hei_vln.exploration.offers import Effort, offer_viewpoints
from xiao_hei_vln.exploration.vocabulary import labels_to_look_for, labels_to_search_by
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.perception.mapping.object_map import ObjectMap


def searching(question, *known):
    """A robot in the doorway between two rooms, neither of which the camera has seen."""
    seen = Observations(Maps(survey(two_rooms()), ObjectMap((0, 0, 0.1))))
    seen.move_to(OdomPose.planar(2, 2, 0))
    seen.known = {item.object_id: item for item in known}
    return Workspace(seen, {"seconds": 0, "task": parse_question(question).model_dump()})


@pytest.mark.parametrize("kitchen_is_east", [False, True])
def test_the_likelier_room_is_searched_first(kitchen_is_east):
    fridge = block(1, "refrigerator", 6 if kitchen_is_east else -2, -1, 0.7, 0.7, 1.8)
    (view, *_) = offer_viewpoints(searching("Find the kettle.", fridge), "directed")["viewpoints"]
    assert (view["xy"][0] > 2) == kitchen_is_east


def test_landmarks_are_asked_for_only_once_a_search_drags_on():
    space = searching("Find the kettle.")
    early, late = (
        labels_to_search_by(space.after({"labels": ["kettle"], "decisions": n})) for n in (0, 2)
    )
    assert early == ["kettle"]
    assert late == ["kettle", "refrigerator", "kitchen counter"]


def test_a_thing_that_stays_missing_is_asked_for_under_other_names():
    space = searching("Find the couch.").after({"labels": ["couch"], "decisions": 10})
    assert {"sofa", "settee"} <= set(labels_to_search_by(space))


def test_a_closer_look_leaves_out_the_landmarks_and_keeps_what_a_model_added():
    space = searching("How many chairs are in the kitchen?", block(1, "chair", 3, 0, 0.5, 0.5, 0.9))
    space.maps.objects.resolve = int  # the chair was never mapped
    labels = [*space.task.nouns(), "stool"]
    space = space.after({"labels": labels, "goal": {"kind": "viewpoint", "object_ids": [1]}})
    assert "sofa" in labels and labels_to_look_for(space, (-2, 2)) == labels
    assert labels_to_look_for(space, (2, 1)) == ["chair", "stool"]


def test_a_doubtful_answer_is_worth_a_longer_drive_and_more_so_with_patience():
    def best_value(confidence, patience):
        space = searching(
            "Find the vase.", block(1, "vase", 5, -1, 0.3, 0.3, 0.5, confidence=confidence)
        )
        return offer_viewpoints(space, "directed", Effort(patience))["viewpoints"][0]["value"]

    assert best_value(0.55, 1) > 2 * best_value(1, 1)
    assert best_value(0.55, 1) > 2 * best_value(0.55, 0)
