"""Sentences as people write them, and that none of their words is lost without a report."""

import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.language.test_parse import table
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import parse_question, task_from_clauses
from xiao_hei_vln.language.parser.vocabulary import WORDINGS
from xiao_hei_vln.language.task import Task

READINGS = table("""
Facing the piano, pick the stool by the bed. => Find the stool near the bed, when facing the piano.
If you walk to the oven, it is the tallest jug. => Find the tallest jug, when facing the oven.
The mug you want is the one nearest the sink. => Find the mug closest to the sink.
the empty green bench => Find the empty green bench.
There are 3 crates stacked, pick the top one => Find the highest crate of the 3.
looking at the sinks its the one on the right => Find the sink on the right.
With your back to the door, the left desk => Find the desk on the left, as seen from the door.
Stand at the sink. The towel on the left. => Find the towel on the left, when facing the sink.
Find the desk. Choose the bin to the left of it. => Find the bin to the left of the desk.
The poster hangs over the bed. It is the larger one. => Find the biggest poster above the bed.
A chair. There is a cat on it. => Find a chair with a cat on it.
Don't choose the cup by the pan. Pick the other one. => Find a cup except the cup near the pan.
the second jar from the left => Find the jar second from the left.
the middle of the three lockers => Find the locker of the 3 in the middle.
the lamp on the sofa's left => Find the lamp on the sofa's left.
the lamp right next to the right bed => Find the lamp near the bed on the right.
the vase on the end table => Find the vase on the end table.
the bin in the corner of the office => Find the bin in the corner and also in the office.
the bedroom mirror => Find the mirror in the bedroom.
the fan in the same room as the piano => Find the fan in the room with the piano.
the bench across from the piano => Find the bench opposite the piano.
Find the stool that is far from the oven => Find the stool farthest from the oven.
Find the vase that stands out on the shelf => Find the vase on the shelf.
How many stools are far from the oven? => Count stools not near the oven.
How many towels aren't blue? => Count towels except the blue towels.
How many non-blue towels are there? => Count towels except the blue towels.
Count the lamps except the ones on the ceiling => Count the lamps except the lamps on the ceiling.
How many slices of pizza are on the tray? => Count pizzas on the tray.
How many bins are within 150cm of the door? => Count bins within 1.5 m of the door.
How many cups are more than 1,5 m from the sink? => Count cups not within 1.5 m of the sink.
Go to the oven and come back. => Go near the oven, then stop at the starting point.
visit the bed, then return to where you began => Go near the bed, then stop at the starting point.
Go to the bed, stopping by the desk => Go near the desk, then stop at the bed.
Go to the office, but not through the hall => Stop at the office; avoid the path near the hall.
Drive forward two metres => Stop at the spot 2 m in front of you.
Turn left and go 3m => Stop at the spot 3 m to the left of you.
Go back half a meter => Stop at the spot 0.5 m behind you.
Wait behind the sofa => Stop at the spot behind the sofa.
Go to the bed, keep 2 m from the fan => Stop at the bed; avoid the path within 2 m of the fan.
Go to the chair. It is by the window. => Stop at the chair near the window.
""")


@pytest.mark.parametrize(("question", "canonical"), READINGS)
def test_everyday_wording(question, canonical):
    task = parse_question(question)
    assert (task.describe(), task.unparsed) == (canonical, [])
    assert parse_question(canonical).describe() == canonical


def test_a_models_clause_keeps_what_cannot_be_used():
    task = task_from_clauses("numerical", "chairs in the kitchen taller than the desk")
    assert task.describe() == "Count chairs in the kitchen."
    assert task.unparsed == ["taller than the desk"]
    route = task_from_clauses("instruction_following", "", ["the sofa, clockwise"])
    assert (route.describe(), route.unparsed) == ("Stop at the sofa.", ["clockwise"])


def test_a_room_is_looked_for_by_its_furniture_and_a_spot_is_not():
    assert parse_question("Go forward 2 m, then back to the start").nouns() == ["chair", "table"]
    assert parse_question("Count the cups in the bathroom").nouns()[:3] == [
        "cup",
        "toilet",
        "bathtub",
    ]


def test_a_task_stored_before_rooms_and_sides_still_opens():
    near = {"relation": "near", "anchors": [{"noun": "bed"}], "rank": 1, "inverse": False}
    stored = {"kind": "object_reference", "target": {"noun": "cup", "clauses": [near]}}
    assert Task(**stored) == parse_question("the cup near the bed")


# What each narrows the route by. None is used twice, so a trace of it can only be its own.
_CONTENT = {
    **{f"the {noun}": noun for noun in ("piano", "oven", "fan", "zorblax", "kitchen")},
    "a bench": "bench",
    "the purple vase": "purple",
    "the tallest easel": "tallest",
    "the wicker basket": "wicker",
    "the 7 stools": "7",
    "the leftmost crate": "left",
    "to the right of the guitar": "right",
    "within 0.4 m of the radiator": "0.4",
    "3.5 metres": "3.5",
    "in the bedroom": "bedroom",
    "where you started": "start",
    "clockwise": "clockwise",
    "gingerly": "gingerly",
}
_JOINTS = ["go to", "then", "and", ",", ".", "near", "avoid", "between", "stop at", "not", "on it"]
_ONE_OF_EACH = sorted({meaning: " ".join(words) for words, meaning in WORDINGS.items()}.values())
_GLUE = st.lists(st.sampled_from(_JOINTS) | st.sampled_from(_ONE_OF_EACH), max_size=3)


@settings(max_examples=250)
@given(
    st.lists(
        st.tuples(_GLUE, st.sampled_from(sorted(_CONTENT))),
        max_size=5,
        unique_by=lambda pair: pair[1],
    )
)
def test_each_word_of_a_route_is_in_a_step_a_keep_out_or_the_report(parts):
    text = "Go to the door " + " ".join(" ".join([*glue, words]) for glue, words in parts)
    try:
        task = parse_question(text)
    except InputError:
        return
    assume(task.kind == "instruction_following")
    kept = " ".join([task.describe(), *task.unparsed]).lower()
    for _, words in parts:
        assert re.search(re.escape(_CONTENT[words]), kept), (text, kept)
