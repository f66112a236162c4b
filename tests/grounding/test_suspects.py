"""Which doubtful objects the solver wants a closer look at."""

from dataclasses import replace

from tests.grounding.test_solve import ask, put

TABLE = put(1, "table", 0, 0)
CUP = put(2, "cup", 0.2, 0, 0.75)


def suspects(question, *others):
    return [object_id for object_id, _ in ask(question, [TABLE, CUP, *others]).suspects]


def test_a_faint_object_matters_only_where_it_would_be_counted():
    on_it, far_off = (put(3, "cup", x, 0, 0.75, confidence=0.25) for x in (-0.3, 5))
    assert suspects("How many cups are on the table?", on_it) == [3]
    assert suspects("How many cups are on the table?", far_off) == []


def test_an_object_with_a_rival_name_may_bear_the_wrong_label():
    def bowl(**fields):
        return put(3, "bowl", -0.3, 0, 0.75, size=(0.12, 0.12, 0.1), **fields)

    assert suspects(
        "How many cups are on the table?", bowl(label_confidence=0.6, other_labels={"cup": 0.3})
    ) == [3]
    assert suspects("How many cups are on the table?", bowl()) == []


def test_a_faint_object_is_counted_if_nothing_else_is_where_the_words_put_it():
    faint = put(3, "cup", -0.3, 0, 0.75, confidence=0.3)
    alone = ask("How many cups are on the table?", [TABLE, faint])
    assert len(alone.chosen) == 1 and alone.confidence < 0.5
    assert len(ask("How many cups are on the table?", [TABLE, CUP, faint]).chosen) == 1


def test_a_sure_object_that_the_words_single_out_has_no_rival():
    faint = put(3, "cup", -0.3, 0, 0.75, confidence=0.25)
    assert suspects("Find the cup on the table.", faint) == []


def test_a_faint_object_that_would_win_a_ranking_is_a_suspect():
    sofa, faint = put(4, "sofa", 4, 0), put(3, "cup", 2.5, 0, confidence=0.25)
    second = put(5, "cup", -3, 0)
    assert suspects("Find the cup closest to the sofa.", sofa, faint, second) == [3]


def test_furniture_that_should_hold_something_unseen_is_a_suspect():
    assert suspects("Find the phone on the table.") == [1]
    assert suspects("Find the table with a phone on it.") == [1]


def test_a_stand_in_does_not_end_the_search():
    question = "Find the cup on the dining table."
    assert ask(question, [TABLE, CUP]).open_ended
    assert not ask(question, [replace(TABLE, label="dining table"), CUP]).open_ended


def test_an_object_that_fails_only_by_its_label_is_a_suspect():
    empty = put(3, "coffee table", 5, 0, size=(1.1, 0.6, 0.4))
    other = replace(TABLE, label="dining table")
    found = dict(ask("Find the coffee table with a cup on it.", [other, CUP, empty]).suspects)
    assert other.object_id in found


def lookalikes(question, *objects):
    return dict(ask(question, objects).lookalikes)


def test_a_missing_thing_is_sought_among_unsure_objects_of_its_size():
    frame = put(1, "picture", 0, 0, 1.4, size=(0.4, 0.03, 0.3), label_confidence=0.7)
    bed = put(2, "bed", 3, 0, size=(2.4, 1.8, 0.5), label_confidence=0.7)
    assert list(lookalikes("Find the calendar.", frame, bed)) == [1]
    assert lookalikes("Find the calendar.", replace(frame, label_confidence=0.98), bed) == {}


def test_a_lookalike_is_likelier_where_the_words_put_the_missing_thing():
    on_it, far_off = (
        put(n, "bowl", x, 0, 0.75, size=(0.15, 0.15, 0.1), label_confidence=0.8)
        for n, x in ((2, 0.2), (3, 6))
    )
    chances = lookalikes("Find the cup on the table.", TABLE, on_it, far_off)
    assert chances[2] > 2 * chances[3]


def test_a_leader_that_may_be_misnamed_has_a_rival():
    leader, faint = replace(CUP, confidence=0.8), put(3, "cup", -0.3, 0, 0.75, confidence=0.25)
    assert 3 in dict(ask("Find the cup on the table.", [TABLE, leader, faint]).suspects)


def test_a_count_on_the_table_leaves_out_what_is_less_surely_a_table():
    other = [put(3, "table", 5, 0, confidence=0.6), put(4, "cup", 5.2, 0, 0.75)]
    assert len(ask("How many cups are on the table?", [TABLE, CUP, *other]).chosen) == 1
