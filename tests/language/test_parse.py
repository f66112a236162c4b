import pytest
from hypothesis import given
from hypothesis import strategies as st

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import (
    check_question,
    parse_phrase,
    parse_question,
    task_from_clauses,
)
from xiao_hei_vln.language.parser.vocabulary import WORDINGS
from xiao_hei_vln.language.task import Task


def table(text):
    return [tuple(map(str.strip, row.split("=>"))) for row in text.strip().splitlines()]


TARGETS = table("""
Could you please tell me how many chairs there are in the room? => Count chairs.
hey robot, how many books do you see on the shelves? => Count books on the shelves.
how many of the pillows on the bed are blue => Count the blue pillows on the bed.
How many stools have a cushion on them? => Count stools with a cushion on them.
How many stools don't have cushions on them? => Count stools without cushions on them.
How many cups aren\u2019t on the desk? => Count cups not on the desk.
How many pillows does the armchair have? => Count pillows on the armchair.
On the desk, how many monitors are there? => Count monitors on the desk.
Give me the total number of stools at the bar. => Count stools near the bar.
how mnay pilows are on teh bed => Count pillows on the bed.
HOW MANY KNIVES ARE PERCHED ON THE RACK => Count knives on the rack.
How many umbrella stands are there? => Count umbrella stands.
Find the zorblax near the sofa => Find the zorblax near the sofa.
Which chair is closest to the door? => Find the chair closest to the door.
Which of the two lamps is nearer to the oven? => Find the lamp of the 2 closest to the oven.
which jug is the tallest? => Find the tallest jug.
What is on the nightstand? => Find the object on the nightstand.
where's the closest chair to the fridge => Find the chair closest to the fridge.
point out the 2nd farthest stool from the sink => Find the stool second farthest from the sink.
Find the nearest bin. => Find the bin closest to you.
I'm looking for the blue mug next to the sink => Find the blue mug near the sink.
the black and white photo over the piano => Find the black and white photo above the piano.
Find the table that the laptop is on. => Find the table with the laptop on it.
Find the shelf on which the clock stands => Find the shelf with the clock on it.
the desk with a pen and a mug on it => Find the desk with a pen on it and also with a mug on it.
the lamp that is on the desk and by the bed => Find the lamp on the desk and also near the bed.
the lamp on the desk, the one near the bed => Find the lamp on the desk and also near the bed.
Find the orange on the plate => Find the orange on the plate.
Find the toilet roll by the sink => Find the toilet roll near the sink.
Find the standing lamp beside the end table. => Find the standing lamp near the end table.
Find the hanging plant hanging over the sink => Find the hanging plant above the sink.
Find the stack of books on the night stand => Find the book on the nightstand.
the mug on the top shelf => Find the mug on the highest shelf.
Locate the second largest poster on the wall => Find the second biggest poster on the wall.
Look at the bed. How many pillows are on it? => Count pillows on the bed.
how many stools does the bar have around it => Count stools near the bar.
where did I leave the remote? => Find the remote.
Which one is the red chair? => Find the red chair.
a bed with a fan by it and a cat on it => Find a bed with a fan near it and also with a cat on it.
How many cups do not sit on a tray? => Count cups not on a tray.
go find the cable under the desk => Find the cable below the desk.
""")

ROUTES = table("""
Please walk to the bed, then the oven, and finally the door. => near bed, near oven, stop door
Visit the desk, the bed and the sink in that order => near desk, near bed, stop sink
Go to the door via the desk => near desk, stop door
Stop at the bed, passing between the desk and the sink on the way. => between desk sink, stop bed
Go to the sink, but first swing by the fridge. => near fridge, stop sink
Go to the bed, but stop at the desk first => near desk, stop bed
After you pass the piano, head for the stairs and wait there. => near piano, stop stairs
Stop at the desk after passing the sofa and the lamp => near sofa, near lamp, stop desk
go to the desk before you go to the bed => near desk, stop bed
Before going to the bed, visit the desk and then the sink => near desk, near sink, stop bed
Go to the bed. Before that, go to the desk. => near desk, stop bed
On your way to the bed, pass the mirror => near mirror, stop bed
Go to the lamp by going between the two chairs => between chair, stop lamp
Head for the door, keeping to the path near the shelf => near shelf, stop door
walk past the bed and through the two posts to the sink => near bed, between post, stop sink
Go to the desk and then through the gap between the bed and the sink => near desk, between bed sink
go between the two desks and the stop at the bench => between desk, stop bench
1. go to the bed 2. go 2 the sink => near bed, stop sink
Scoot over to the telly => stop tv
Go to the chair near the bed and then the one near the door => near chair, stop chair
Go to the window without going near the plant => stop window, avoid near plant
Without passing between the bed and the desk, get to the door => stop door, avoid between bed desk
Avoid the rug and the plants, and go to the door => stop door, avoid near rug, avoid near plant
Don't go near the stove. Go to the bed. Stop by the sink. => near bed, stop sink, avoid near stove
Go to the bed and never walk on the rug or pass the fan => stop bed, avoid near rug, avoid near fan
Keep clear of the gap between the chairs as you drive to the bed => stop bed, avoid between chair
Go to the bed, then the sink, avoiding the rug on the way => near bed, stop sink, avoid near rug
""")


def outline(task):
    places = [("", step) for step in task.steps] + [("avoid ", step) for step in task.avoid]
    return ", ".join(
        f"{ban}{step.kind} {' '.join(anchor.noun for anchor in step.anchors)}"
        for ban, step in places
    )


@pytest.mark.parametrize(("question", "canonical"), TARGETS)
def test_counts_and_references(question, canonical):
    task = parse_question(question)
    assert (task.describe(), task.unparsed) == (canonical, [])
    assert parse_question(canonical) == task


@pytest.mark.parametrize(("question", "expected"), ROUTES)
def test_routes(question, expected):
    task = parse_question(question)
    assert (task.kind, outline(task), task.unparsed) == ("instruction_following", expected, [])
    assert parse_question(task.describe()) == task


@pytest.mark.parametrize(
    ("question", "left"),
    table("""
    Find the light blue mug next to the sink => light
    Count the dark brown chairs => dark
    How many wooden chairs are there? => wooden
    How many pairs of boots are on the rack? => pairs of
    How many chairs and tables are there? => tables
    How many chairs are taller than the desk? => taller than the desk
    How many doors are open? => open
    Find the lamp overlooking the bed => overlooking
    Go to the corner of the kitchen => the corner of
    Stop 2 m from the door => 2 m from
    Go to the desk, turn left, and stop at the chair => turn left
    Go to the red chair, not the blue one => not the blue one
    Go to the lamp, don't stop at the sofa => don't stop at the sofa
    Go to the desk and pick up the cup => pick up
    """),
)
def test_what_is_not_understood_is_reported_in_the_users_words(question, left):
    assert parse_question(question).unparsed == [left]


@pytest.mark.parametrize(
    "text",
    ["", " \n", "hello", "how many are there", "asdf qwer zxcv", "what time is it", "go", "123?"],
)
def test_a_question_with_no_object_is_refused(text):
    with pytest.raises(InputError, match=r"empty|names no object"):
        parse_question(text)


def test_length_limit_and_control_characters():
    assert check_question("\ufeffFind\x1b the\tcup\r\n") == "Find the cup"
    with pytest.raises(InputError, match="2,000"):
        check_question("a" * 2001)


def test_nouns_are_singular_mended_nested_and_leave_out_the_room():
    task = parse_question("Count the boxs on the floor near the shelves with a kettel on them")
    assert task.nouns() == ["box", "shelf", "kettle"]


def test_brackets_keep_a_nested_clause_apart():
    phrase = parse_phrase("the cup on (the desk near the bed) and also near the lamp")
    assert [len(clause.anchors[0].clauses) for clause in phrase.clauses] == [1, 0]
    assert parse_phrase(phrase.describe()) == phrase


def test_clauses_from_a_model():
    steps = ["stop at the desk", "between the 2 posts", "the bed"]
    task = task_from_clauses("instruction_following", "", steps, ["near the rug"])
    assert outline(task) == "near desk, between post, stop bed, avoid near rug"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("numerical", "", [], []), "needs a target"),
        (("numerical", "cups", ["near the bed"], []), "leave steps and avoid empty"),
        (("instruction_following", "", [], ["near the bed"]), "at least one step"),
        (("instruction_following", "", ["then"], []), "names no object"),
        (("other", "the cup", [], []), "kind must be"),
    ],
)
def test_a_models_mistake_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        task_from_clauses(*arguments)


@pytest.mark.parametrize(
    "piece", ["on the cup ", "(", "closest ", "and the bed ", "not ", "with a pen ", "go ", "xq "]
)
@pytest.mark.parametrize("opening", ["Find the lamp ", "Go to the lamp, "])
def test_the_longest_questions_give_a_small_task(opening, piece):
    task = parse_question((opening + piece * 2000)[:2000])
    assert len(task.model_dump_json(exclude_defaults=True)) < 40_000


_PIECES = st.sampled_from(sorted(map(" ".join, WORDINGS))) | st.sampled_from(
    ["the cup", "a bed", "chairs", "on", "and", "with", "on it", "closest", "between", "go to"]
)


@given(st.lists(_PIECES, max_size=14).map(" ".join) | st.text(max_size=40))
def test_any_text_gives_a_task_or_a_refusal(text):
    try:
        task = parse_question(text)
    except InputError:
        return
    assert task.target or task.steps or task.avoid
    assert Task.model_validate_json(task.model_dump_json()) == task
