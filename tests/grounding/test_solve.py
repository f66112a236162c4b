from dataclasses import replace

import pytest

from tests.grounding.answers import chosen_ids
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.grounding.solve import ground, solve
from xiao_hei_vln.language.parse import parse_phrase, parse_question
from xiao_hei_vln.scene_graph import SceneObject

SIZES = {"table": (1.2, 0.8, 0.75), "cup": (0.1, 0.1, 0.1), "sofa": (2, 0.9, 0.8)}


def put(object_id, label, x, y, bottom=0.0, size=None, **fields):
    size = size or SIZES.get(label, (0.4, 0.4, 0.4))
    return SceneObject(object_id, label, Box((x, y, bottom + size[2] / 2), size), **fields)


def ask(question, objects, **options):
    return solve(parse_question(question), objects, **options).target


def ids(question, objects, **options):
    return sorted(chosen_ids(ask(question, objects, **options)))


ROOM = [
    put(1, "table", 0, 0),
    put(2, "table", 4, 0),
    put(3, "cup", -0.4, 0, 0.75),
    put(4, "cup", 0.4, 0, 0.75),
    put(5, "cup", 4, 0, 0.75),
    put(6, "cup", 2, 3),
    put(7, "lamp", 5.5, 0),
    put(8, "plant", -1.5, 0),
]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How many cups are on a table?", [3, 4, 5]),
        ("How many cups are not on a table?", [6]),
        ("How many cups are on the floor?", [6]),
        ("How many cups are in the room?", [3, 4, 5, 6]),
        ("How many cups are on the table closest to the plant?", [3, 4]),
        ("How many cups are on the lamp?", []),
        ("Find the cup on the table near the lamp", [5]),
        ("Find the cup second farthest from the lamp", [4]),
        ("Find the table with two cups on it", [1]),
        ("Find the table between the lamp and the cup closest to the plant", [2]),
        ("Find the nearest table", [1]),
    ],
)
def test_relations(question, expected):
    assert ids(question, ROOM) == expected


def test_the_scene_decides_where_a_clause_attaches():
    question = "Find the cup on the table closest to the lamp"
    assert ids(question, ROOM) == [5]
    bare_nearest_table = [item for item in ROOM if item.object_id != 5]
    assert ids(question, bare_nearest_table) == [4]


def test_the_floor_may_be_anywhere():
    lowered = [put(1, "cup", 0, 0, -0.75), put(2, "cup", 1, 0, 0.0)]
    assert ids("How many cups are on the floor?", lowered, floor_z=-0.75) == [1]


def test_a_doubtful_object_neither_wins_nor_counts_but_is_at_stake():
    ghost = put(20, "cup", 4.4, 0, 0.75, confidence=0.3)
    closest = ask("Find the cup closest to the lamp", [*ROOM, ghost])
    assert chosen_ids(closest) == [5]
    assert closest.confidence < ask("Find the cup closest to the lamp", ROOM).confidence
    assert 20 in dict(closest.uncertain_objects)
    assert ids("How many cups are on a table?", [*ROOM, ghost]) == [3, 4, 5]


def test_a_doubtful_pair_in_the_stated_relation_beats_a_sure_pair_that_is_not():
    seen = {"box_quality": 0.8}
    objects = [
        put(1, "table", 0, 0, confidence=0.95, **seen),
        put(2, "cup", 2, 2, 0.75, confidence=0.95, **seen),
        put(3, "table", 6, 0, confidence=0.9, **seen),
        put(4, "cup", 6, 0, 0.75, confidence=0.09, **seen),
    ]
    assert ids("Find the cup on the table", objects) == [4]


def test_a_step_takes_the_doubtful_object_that_stands_where_the_words_put_it():
    objects = [put(1, "table", 0, 0), put(2, "cup", 0, 0, 0.75, confidence=0.3)]
    (step,) = solve(parse_question("Go to the cup on the table"), objects).steps
    assert chosen_ids(step) == [2] and step.chosen[0].score > 0.5
    assert step.plausibility == pytest.approx(0.3, abs=0.05)


def test_the_closest_of_one_implies_that_a_doubtful_other_is_real():
    lamp, far = put(1, "lamp", 0, 0), put(2, "vase", 5, 0)
    question = "Find the vase closest to the lamp"
    assert ids(question, [lamp, far, put(3, "vase", 1, 0, confidence=0.3)]) == [3]
    assert ids(question, [lamp, far, put(3, "vase", 1, 0, confidence=0.05)]) == [2]


def test_rival_labels_count_by_their_probability():
    likely = put(1, "vase", 0, 0, label_confidence=0.4, other_labels={"cup": 0.6})
    unlikely = put(2, "vase", 1, 0, label_confidence=0.9, other_labels={"cup": 0.1})
    assert ids("How many cups are there?", [likely, unlikely]) == [1]


def test_a_missing_anchor_gives_a_weak_guess():
    found = ask("Find the cup on the piano", ROOM)
    assert chosen_ids(found)[0] in (3, 4, 5)
    assert (found.missing, found.open_ended) == (("piano",), True)
    assert found.confidence < 0.2
    assert "no piano seen" in found.chosen[0].why
    assert ask("How many cups are on the piano?", ROOM).confidence < 0.2


def test_an_empty_map():
    for question in (
        "Count the cups on the desk",
        "Go between the two posts to the tallest red cup",
    ):
        for part in solve(parse_question(question), []).parts:
            assert (part.chosen, part.open_ended) == ((), True)
            assert part.missing


def test_where_more_looking_could_matter():
    on_one_table = ask("How many cups are on the table near the lamp?", ROOM)
    assert not on_one_table.open_ended
    assert (on_one_table.focus[0].x, on_one_table.focus[0].y) == (4, 0)
    assert on_one_table.chosen[0].anchor_ids == (2, 7)
    assert on_one_table.chosen[0].why.startswith("on table 2 (near lamp 7")
    assert ask("How many cups are there?", ROOM).open_ended
    assert ask("Find the cup farthest from the lamp", ROOM).open_ended
    closest = ask("Find the cup closest to the lamp", ROOM)
    assert not closest.open_ended
    assert closest.focus[0].radius == pytest.approx(1.6, abs=0.1)


def test_a_pillow_behind_the_only_seen_face_of_a_sofa_is_on_it():
    front = put(1, "sofa", 0, 0, size=(2, 0.1, 0.5), box_quality=0.2)
    pillow = put(2, "pillow", 0.3, 0.35, 0.5, box_quality=0.4)
    assert ids("How many pillows are on the sofa?", [front, pillow]) == [2]


def test_a_picture_is_above_a_sofa_on_its_own_side_of_the_wall():
    sofa, picture = put(1, "sofa", 0, 0), put(2, "picture", 0, 0.7, 1.2, size=(0.8, 0.03, 0.6))
    question = "How many pictures are above the sofa?"
    assert ids(question, [sofa, picture]) == [2]
    assert ids(question, [sofa, picture, put(3, "wall", 0, 0.6, size=(6, 0.1, 3))]) == []


@pytest.mark.parametrize("brightness", [0.6, 0.8, 1.0, 1.2])
def test_colours_hold_under_any_lighting(brightness):
    paints = {
        "red": (170, 30, 35),
        "blue": (40, 80, 190),
        "green": (85, 107, 47),
        "black": (47, 70, 70),
        "white": (235, 235, 230),
        "gray": (145, 145, 150),
        "brown": (150, 90, 50),
    }
    pillows = [
        put(i, "pillow", i, 0, color_rgb=tuple(min(255, round(c * brightness)) for c in rgb))
        for i, rgb in enumerate(paints.values())
    ]
    for i, color in enumerate(paints):
        if color != "gray":
            assert ids(f"How many {color} pillows are there?", pillows) == [i], color


def test_unknown_colours_exclude_nothing_but_known_ones_do():
    question = "How many red cups are there?"
    assert len(ids(question, ROOM)) == 4
    assert len(ids(question, [replace(item, color_rgb=(128, 128, 128)) for item in ROOM])) == 4
    assert ids(question, [replace(item, color_rgb=(40, 80, 190)) for item in ROOM]) == []


def test_size_words():
    vases = [put(i, "vase", i, 0, size=(0.2, 0.2, h)) for i, h in enumerate((0.2, 0.25, 0.9, 1.1))]
    assert ids("Find the second tallest vase", vases) == [2]
    assert sorted(chosen_ids(ground(parse_phrase("tall vases"), vases))) == [2, 3]


def test_a_passage_is_a_gap_that_the_robot_fits_through():
    chairs = [put(1, "chair", 0, 0), put(2, "chair", 0.5, 0), put(3, "chair", 2.2, 0)]
    (passage,) = solve(parse_question("Go between the two chairs"), chairs).steps
    assert sorted(chosen_ids(passage)) == [2, 3]


def test_a_bare_noun_lists_its_objects_as_equals():
    route = solve(parse_question("Go to the lamp, then the table"), ROOM)
    first, second = route.steps[1].candidates
    assert (first.object_ids, second.object_ids) == ((2,), (1,))
    assert second.score == pytest.approx(first.score)


def test_a_plural_keep_out_takes_every_member():
    route = solve(parse_question("Go to the lamp and stay away from the tables"), ROOM)
    assert sorted(chosen_ids(route.avoid[0])) == [1, 2]


def test_thousands_of_objects():
    grid = [(i, 3 * (i % 45), 3 * (i // 45)) for i in range(2000)]
    objects = [put(i, "table", x, y) for i, x, y in grid]
    objects += [put(2000 + i, "cup", x, y, 0.75 * (i % 2)) for i, x, y in grid]
    assert len(ask("How many cups are on a table?", objects).chosen) == 1000


def test_a_barely_confirmed_object_does_not_win_a_near_tie():
    ghost = put(20, "cup", 4.02, 0.1, 0.75, confidence=0.52, box_quality=0.5)
    assert ids("Find the cup closest to the lamp", [*ROOM, ghost]) == [5]


def test_size_picks_the_dining_table_among_plain_tables():
    low = put(9, "table", 1, 1, size=(0.7, 0.5, 0.4))
    assert ids("Find the dining table", [low, ROOM[1]]) == [2]
    assert ids("Find the coffee table", [low, ROOM[1]]) == [9]


def test_nearest_on_a_route_is_from_the_step_before():
    route = solve(parse_question("Go to the lamp, then to the nearest table"), ROOM)
    assert chosen_ids(route.steps[1]) == [2]


def test_a_stated_number_is_made_up_with_a_doubtful_object():
    vases = [put(20, "vase", 1, 2), put(21, "vase", 2, 2, confidence=0.3)]
    (keep_out,) = solve(
        parse_question("Go to the lamp, avoiding the two vases"), ROOM + vases
    ).avoid
    assert chosen_ids(keep_out) == [20, 21]
    assert keep_out.confidence < 0.6
