"""Answers, and their probabilities, over maps whose objects are in doubt."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.grounding.answers import chosen_ids
from tests.grounding.test_solve import ask, put
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.grounding.spatial.layout import Layout
from xiao_hei_vln.grounding.worlds import Worlds, hypotheses_of
from xiao_hei_vln.language.parse import parse_question

TABLE = put(1, "table", 0, 0)
CUP = put(2, "cup", 0.2, 0, 0.75)
COUNT = "How many cups are on the table?"
CHANCES = st.floats(0.02, 1.0)


def cups(*chances):
    places = np.linspace(-0.45, 0.45, len(chances))
    pairs = enumerate(zip(places, chances, strict=True), 10)
    return [put(n, "cup", x, 0, 0.75, confidence=p, box_quality=0.8) for n, (x, p) in pairs]


def stakes(question, *others):
    return dict(ask(question, [TABLE, CUP, *others]).uncertain_objects)


@pytest.mark.parametrize(
    ("chances", "count"), [((0.12, 0.12, 0.12), 1), ((0.9, 0.45, 0.45), 2), ((0.9, 0.8, 0.7), 3)]
)
def test_a_count_is_the_likeliest_number(chances, count):
    assert len(ask(COUNT, [TABLE, *cups(*chances)]).chosen) == count


def test_a_number_is_as_likely_as_its_things_are_to_exist_and_to_prompt_the_question():
    found = ask(COUNT, [TABLE, *cups(1.0, 0.7)])
    assert found.counts == pytest.approx(np.array([0, 0.3 * 1, 0.7 * 2]) / 1.7, abs=0.02)
    assert found.confidence == found.counts[2]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(CHANCES, min_size=1, max_size=5), CHANCES, CHANCES)
def test_a_likelier_matching_object_never_lowers_a_count(chances, raised, table):
    def count(first):
        objects = [replace(TABLE, confidence=max(table, 0.3)), *cups(first, *chances[1:])]
        return len(ask(COUNT, objects).chosen)

    assert count(max(raised, chances[0])) >= count(chances[0])


def test_a_faint_ghost_does_not_turn_none_into_one():
    assert ask(COUNT, [TABLE, *cups(0.05)]).chosen == ()


def test_relations_that_are_kept_between_worlds_give_the_same_answer(monkeypatch):
    others = [put(3, "table", 1.2, 0, confidence=0.4), put(4, "sofa", 3, 0, confidence=0.7)]
    objects = [replace(TABLE, confidence=0.8), *others, *cups(0.9, 0.4, 0.6)]
    questions = COUNT, "Find the cup on the table closest to the sofa."
    kept = [ask(question, objects) for question in questions]
    monkeypatch.setattr(Layout, "tabled", lambda scene, relation, a, b: relation(scene, a, b))
    assert kept == [ask(question, objects) for question in questions]


def test_an_object_with_two_names_that_fit_counts_once():
    table = put(3, "coffee table", 3, 0, label_confidence=0.5, other_labels={"dining table": 0.5})
    found = ask("How many tables are there?", [table])
    assert (len(found.chosen), found.confidence) == (1, pytest.approx(1, abs=0.02))


def test_the_draws_give_each_name_its_own_chance():
    item = put(1, "cup", 0, 0, confidence=0.8, label_confidence=0.75, other_labels={"bowl": 0.25})
    worlds = Worlds(list(hypotheses_of([item, put(2, "cup", 1, 0, confidence=0.1)])))
    drawn = worlds.draw([np.array([0, 2]), np.array([1])])
    assert sum(each.mass * each.present for each in drawn) == pytest.approx(
        [0.6, 0.2, 0.1], abs=0.06
    )
    assert not any(each.present[:2].all() for each in drawn)


def test_a_faint_object_is_meant_if_nothing_else_is_where_the_words_put_it():
    faint, elsewhere = replace(CUP, confidence=0.3), put(3, "cup", 5, 0)
    found = ask("Find the cup on the table.", [TABLE, faint, elsewhere])
    assert chosen_ids(found) == [2] and 0.5 < found.confidence < 0.95
    assert found.chosen[0].why.startswith("may be a cup (0.30)")


def test_a_ranking_implies_a_second_object():
    sofa, near = put(4, "sofa", 4, 0), put(3, "cup", 2.5, 0, confidence=0.3)
    question = "Find the cup closest to the sofa."
    assert chosen_ids(ask(question, [sofa, CUP, near])) == [3]
    assert chosen_ids(ask(question, [sofa, CUP, near, put(5, "cup", -3, 0)])) == [2]


def test_a_count_on_the_table_is_made_on_the_likelier_table():
    other = [put(3, "table", 5, 0, confidence=0.3), put(4, "cup", 5.2, 0, 0.75)]
    assert chosen_ids(ask(COUNT, [TABLE, CUP, *other])) == [2]


def test_a_doubt_is_at_stake_only_where_it_could_change_the_answer():
    on_it, far_off = (put(3, "cup", x, 0, 0.75, confidence=0.4) for x in (-0.3, 5))
    assert stakes(COUNT, on_it) == {3: pytest.approx(0.48, abs=0.02)}
    assert stakes(COUNT, far_off) == {}
    bowl = put(3, "bowl", -0.3, 0, 0.75, label_confidence=0.6, other_labels={"cup": 0.4})
    assert list(stakes(COUNT, bowl)) == [3]


def test_a_doubtful_anchor_is_at_stake():
    assert list(dict(ask(COUNT, [replace(TABLE, confidence=0.5), CUP]).uncertain_objects)) == [1]


def test_a_stand_in_does_not_end_the_search():
    question = "Find the cup on the dining table."
    assert ask(question, [TABLE, CUP]).open_ended
    assert not ask(question, [replace(TABLE, label="dining table"), CUP]).open_ended


@pytest.mark.parametrize(("seen", "asked"), [("potted plant", "wardrobe"), ("jar", "lantern")])
def test_no_object_stands_in_for_an_unrelated_one(seen, asked):
    item = put(2, seen, 0, 0, 0.75, label_confidence=0.88, other_labels={asked: 0.12})
    counted = ask(f"How many {asked}s are on the table?", [TABLE, item])
    (step,) = solve(parse_question(f"Go to the {asked}."), [TABLE, item]).steps
    assert counted.candidates == step.candidates == ()
    assert counted.missing == step.missing == (asked,)


@pytest.mark.parametrize(
    "question",
    [
        "Find the lamp closer to the white cabinet that has 3 shelves",
        "Find the lamp near the cabinet with 2 books on it",
        "How many lamps are closest to the cabinet with a vase and 3 shelves?",
    ],
)
@pytest.mark.parametrize("chance", [1.0, 0.5])
def test_a_part_that_is_not_in_the_map_crashes_nothing(question, chance):
    room = [put(1, "lamp", 1, 0), put(2, "lamp", 5, 0), put(3, "cabinet", 0, 0, confidence=chance)]
    assert chosen_ids(ask(question, room))[0] == 1


def test_a_ranking_implies_one_landmark_so_a_doubtful_second_one_is_discounted():
    benches = put(3, "bench", 0, 0, confidence=0.95), put(4, "bench", 6, 0, confidence=0.65)
    lamps = put(5, "lamp", 2, 0), put(6, "lamp", 6.8, 0)
    assert ask("Find the lamp closest to the bench.", [*benches, *lamps]).chosen[0].object_ids == (
        5,
    )
