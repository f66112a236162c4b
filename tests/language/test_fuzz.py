"""No sentence crashes the parser: it gives a task, or says why not."""

import random
from collections import defaultdict

import pytest

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.differences import difference
from xiao_hei_vln.language.parse import clean_parse, parse_question, task_from_clauses
from xiao_hei_vln.language.parser.vocabulary import WORDINGS
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import QUESTION_TYPES

BY_TAG = defaultdict(list)
for words, (tag, _) in WORDINGS.items():
    BY_TAG[tag].append(" ".join(words))
NOUNS = [
    "lamp",
    "the sofa",
    "cabinets",
    "the kitchen",
    "room",
    "the wall",
    "one",
    "the gap",
    "zorb",
]
ODD = ["0", "3", "12th", "0 m", "2.5 m", "9999 yards", "bed's", "'s", "²", "½", "٣", "ß", "ﬁ", "™"]
SENTENCES = [
    "Find the lamp closer to the white cabinet that has 3 shelves .",
    "How many red lamps are between the two cabinets with a lamp on it ?",
    "Facing the sofa , pick the second lamp from the left in the kitchen . It is not tall .",
    "Go to the sofa after you stop by the lamp , avoiding the path between the cabinets .",
    "Move forward 2 m , turn left , keep 1 m from the lamp and stop behind the sofa .",
]


def sentences(seed, count):
    """Good sentences with words swapped, added and lost, and strings of any wordings."""
    rng = random.Random(seed)

    def wording():
        return rng.choice(rng.choice([NOUNS, NOUNS, ODD, *rng.choices([*BY_TAG.values()], k=5)]))

    for _ in range(count):
        words = rng.choice(SENTENCES).split() if rng.random() < 0.6 else []
        for _ in range(rng.randint(1, 4 if words else 10)):
            index = rng.randint(0, len(words))
            words[index : index + rng.randint(0, 2) * (len(words) > 6)] = [wording()]
        yield " ".join(words)


def check(sentence):
    try:
        task = parse_question(sentence)
    except InputError:
        return False
    assert Task.model_validate_json(task.model_dump_json()) == task
    assert task.describe() and task.nouns() and difference(task, task) is None
    clean_parse(sentence)
    for kind in QUESTION_TYPES:
        clauses = {"steps": [sentence]} if kind == "instruction_following" else {"target": sentence}
        try:
            task_from_clauses(kind, **clauses)
        except InputError:
            continue
    return True


@pytest.mark.parametrize("count", [400, pytest.param(20_000, marks=pytest.mark.slow)])
def test_no_sentence_crashes_the_parser(count):
    assert sum(map(check, sentences(0, count))) > count / 2
