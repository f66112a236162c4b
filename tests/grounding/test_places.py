"""Rooms, sides and distances, on true boxes."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.grounding.answers import chosen_ids, is_right
from tests.grounding.test_solve import ask, ids, put
from xiao_hei_vln.floor_plan import FloorPlan
from xiao_hei_vln.grounding.solve import ground, rooms_of, solve
from xiao_hei_vln.language.parse import parse_phrase, parse_question
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.scenes.generate import generate

FLAT = open_scene(None).objects


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How many chairs are in the kitchen?", [52, 53, 54, 55]),
        ("How many pictures are in the living room?", [23, 24]),
        ("How many pillows are not in the bedroom?", [20, 21, 22, 34]),
        ("How many sofas are in the kitchen?", []),
        ("How many chairs are in the dining area?", [52, 53, 54, 55]),
        ("Find the trash can in the room with the wardrobe", [76]),
        ("Find the bedroom mirror", [78]),
        ("How many pillows aren't yellow?", [21, 34, 66, 67]),
        ("Find the pillow farthest from the sofa", [34]),
        ("Find the lamp closest to the clock", [41]),
        ("Find the nightstand to the left of the bed", [69]),
        ("Find the nightstand on the bed's left", [68]),
        ("Lying on the bed, the nightstand on your left", [68]),
        ("Facing the sofa, the picture on the right", [23]),
        ("the middle pillow on the sofa", [21]),
        ("the second pillow from the left on the sofa", [21]),
        ("Find the table in front of the sofa", [26]),
        ("Find the seat opposite the tv", [19]),
        ("Find the table in the corner", [40]),
        ("Find the table in the middle of the living room", [26]),
        ("the top book in the bookcase", [39]),
        ("How many chairs are within 0.5 m of the desk?", [75]),
        ("Find the empty armchair or whatever", [33]),
    ],
)
def test_in_the_flat(question, expected):
    assert ids(question, FLAT) == expected


def turned(objects, angle):
    cos, sin = math.cos(angle), math.sin(angle)

    def turn(box):
        x, y, z = box.center
        center = x * cos - y * sin, x * sin + y * cos, z - 1.4
        return replace(box, center=center, heading=box.heading + angle)

    return [replace(item, box=turn(item.box)) for item in objects]


def test_rooms_sides_and_the_floor_do_not_depend_on_the_frame():
    flat = turned(FLAT, 2.2)
    assert len(ids("How many chairs are in the kitchen?", flat)) == 4
    assert ids("Find the nightstand to the left of the bed", flat) == [69]
    assert ids("How many lamps are on the floor?", flat) == [35]


def test_a_count_in_a_room_is_bounded_by_it_and_one_in_an_unseen_room_is_not():
    found = ask("How many chairs are in the kitchen?", FLAT)
    assert not found.open_ended
    assert found.focus[0].outline.area == pytest.approx(7 * 5.2, rel=0.25)
    unseen = ask("How many chairs are in the bathroom?", FLAT)
    assert (unseen.chosen, unseen.unused, unseen.open_ended) == ((), ("bathroom",), True)
    assert unseen.confidence < 0.2


def test_a_room_that_is_grounded_alone_gives_no_id_that_the_objects_lack():
    assert ground(parse_phrase("the kitchen"), FLAT).candidates == ()
    assert len(ground(parse_phrase("chairs in the kitchen"), FLAT).chosen) == 4


def test_a_doubtful_landmark_neither_outweighs_a_sure_one_nor_gives_a_sure_room():
    floor, stool = put(0, "floor", 0, 0, -0.1, (4, 4, 0.1)), put(3, "stool", 0, 1)
    fridge = put(2, "fridge", 1, 1, size=(0.7, 0.7, 1.8), confidence=0.6)
    assert rooms_of([floor, put(1, "sofa", -1, 0), fridge])[0].name == "living room"
    question = "Find the stool in the kitchen"
    sure = ask(question, [floor, stool, replace(fridge, confidence=1.0)])
    assert ask(question, [floor, stool, fridge]).plausibility < 0.7 * sure.plausibility


def test_an_open_plan_space_holds_several_rooms():
    objects = [
        put(0, "floor", 0, 0, -0.1, (11, 5, 0.1)),
        put(1, "sofa", -4, 0),
        put(2, "fridge", 5, 2, size=(0.7, 0.7, 1.8)),
        put(3, "stool", -2, 1),
        put(4, "stool", 3, 1),
    ]
    assert sorted(room.name for room in rooms_of(objects)) == ["kitchen", "living room"]
    assert ids("Find the stool in the kitchen", objects) == [4]


@pytest.mark.parametrize(("opening", "spaces"), [(0.8, 2), (1.5, 2), (2.6, 1)])
def test_a_doorway_parts_two_spaces_and_a_column_does_not(opening, spaces):
    tall = np.ones((102, 52), bool)
    tall[1:-1, 1:-1] = False
    tall[50, :10] = tall[50, 10 + round(10 * opening) :] = True
    tall[24:28, 24:28] = True
    plan = FloorPlan((0.0, 0.0), 0.1, tall, np.ones_like(tall))
    assert len(plan.outlines) == spaces
    assert plan.space_at([1.0, 2.5]) == plan.space_at([4.0, 2.5])


PAIR = [put(1, "chair", 3, 1), put(2, "chair", 3, -1), put(3, "window", -4, 0, 1, (0.1, 1.5, 1))]


def test_left_is_from_the_start_unless_a_view_is_stated():
    assert ids("the chair on the left", PAIR) == [1]
    assert ids("the chair on the left", PAIR, robot_xy=(6, 0)) == [2]
    assert ids("Facing the window, the chair on the left", PAIR) == [2]
    assert ids("How many chairs are on your right?", PAIR) == [2]
    assert ids("How many chairs are on your right?", PAIR, robot_yaw=math.pi) == [1]


def test_two_rankings_are_met_together():
    grid = [(y, z) for y in (-0.5, 0.5) for z in (1.0, 1.8)]
    frames = [
        put(i, "photo", 3, y, z - 0.01 * i, (0.03, 0.4, 0.4)) for i, (y, z) in enumerate(grid)
    ]
    assert ids("the top left photo", frames) == [3]
    assert ids("the bottom right photo", frames) == [0]


def test_a_group_with_a_member_unseen_is_in_doubt():
    question = "the middle pillow on the sofa"
    two = [item for item in FLAT if item.object_id != 21]
    assert ask(question, two).confidence < 0.5 < ask(question, FLAT).confidence


def test_what_is_faced_is_in_the_same_room():
    found = ask("Facing the wardrobe, the potted plant on the right", FLAT)
    assert found.confidence < 0.3
    assert found.open_ended


def test_an_exact_label_beats_a_kindred_one():
    lamps = [put(1, "floor lamp", 1, 0), put(2, "lamp", 2, 0), put(3, "lamp", 4, 0)]
    assert ids("Find the nearest lamp", lamps) == [2]
    assert ids("How many lamps are there?", lamps) == [1, 2, 3]


def test_a_thing_is_found_by_a_part_and_the_rest_of_its_name_is_reported():
    objects = [put(1, "bed", 3, 0), put(2, "lamp", 0, 0), put(3, "lamp", 3, 1)]
    assert ids("Find the lamp by the headboard", objects) == [3]
    found = ask("Find the oak bed", objects)
    assert (chosen_ids(found), found.unused) == ([1], ("oak",))
    assert found.confidence < ask("Find the bed", objects).confidence


def test_round_against_square():
    tables = [put(i, "table", 2 * i, 0, size=(0.9, 0.9, 0.7)) for i in range(2)]
    assert ask("Find the round table", tables).unused == ("round",)
    measured = [replace(item, roundness=item.object_id * 0.9) for item in tables]
    assert ids("Find the round table", measured) == [1]
    assert ids("Find the square table", measured) == [0]
    assert ids("Find the round table", [put(5, "table", 5, 5), tables[0]]) == [0]


def test_unread_words_lower_the_confidence():
    assert ask("How many chairs are there?", FLAT).confidence == 1
    assert ask("How many wooden chairs are there?", FLAT).confidence <= 0.6


def places_of(question, **options):
    solution = solve(parse_question(question), FLAT, **options)
    return [solution.places[chosen_ids(part)[0]].box for part in solution.parts]


def test_moves_and_the_start_are_spots():
    boxes = places_of(
        "Go forward 2 m, turn left and go 1 m, then return", robot_xy=(1, 0), robot_yaw=math.pi / 2
    )
    assert np.allclose([box.xy for box in boxes], [(1, 2), (0, 2), (1, 0)])


def test_a_room_is_driven_well_into_and_kept_wholly_out_of():
    kitchen, bedroom = places_of("Go to the kitchen and stay out of the bedroom")
    assert kitchen.corners_xy[:, 1].min() > 3.4
    assert bedroom.distance_xy([(4.7, 1.1), (9.0, -3.0)]).max() == 0
    assert bedroom.distance_xy((4.0, 1.1)) > 0


@pytest.mark.parametrize("seed", range(4))
def test_generated_questions_about_rooms_and_sides(seed):
    scene, cases = generate(seed, spatial=True)
    assert [item.box for item in scene.objects] == [item.box for item in generate(seed)[0].objects]
    assert cases
    for case in cases:
        assert is_right(case.type, case.question, case.answer, scene.objects), case.question
