import pytest

from tests.graph.model_harness import COUNT, play
from tests.prompts.reader import read, set_task
from xiao_hei_vln.policy.misreading import misreading

PILLOWS = "How many yellow pillows are on the sofa?"
LAMP = "Find the tallest round lamp on the coffee table closest to the window."
ROUTE = (
    "Go to the red chair, pass between the desk and the bed and stop at the sink. Avoid the rug."
)
STEPS = ["near the red chair", "between the desk and the bed", "stop at the sink"]


def count(target):
    return {"kind": "numerical", "target": target}


def find(target):
    return {"kind": "object_reference", "target": target}


def route(steps=STEPS, avoid=("near the rug",)):
    return {"kind": "instruction_following", "steps": steps, "avoid": avoid}


@pytest.mark.parametrize(
    ("question", "reading", "said"),
    [
        (PILLOWS, find("the yellow pillows on the sofa"), "kind object_reference, not numerical"),
        (PILLOWS, count("pillows on the sofa"), 'drops "yellow"'),
        (PILLOWS, count("red pillows on the sofa"), 'drops "yellow"'),
        (PILLOWS, count("pillows on the yellow sofa"), 'drops "yellow"'),
        (PILLOWS, count("yellow pillows"), 'drops "on the sofa"'),
        (PILLOWS, count("yellow pillows near the sofa"), 'drops "on the sofa"'),
        (PILLOWS, count("yellow pillows not on the sofa"), 'drops "on the sofa"'),
        (PILLOWS, count("sofas with yellow pillows on them"), "not about the pillow"),
        (LAMP, find("the round lamp on the coffee table closest to the window"), '"tallest"'),
        (LAMP, find("the tallest lamp on the coffee table closest to the window"), '"round"'),
        (LAMP, find("the tallest round lamp on the table closest to the window"), "coffee table"),
        (LAMP, find("the tallest round lamp on the coffee table near the window"), "closest to"),
        ("Find the cup second closest to the bed.", find("the cup closest to the bed"), "second"),
        ("Find the cup that is not on the bed.", find("the cup on the bed"), "not on"),
        ("Find the chair on the left.", find("the chair"), "on the left"),
        ("Count the chairs in the kitchen.", count("the chairs"), "in the kitchen"),
        ("Find the theremin on the desk.", find("the theremin"), "on the desk"),
        ("Count the pillows.", count("the yellow pillows"), 'adds "yellow"'),
        ("Count the pillows.", count("the pillows on the sofa"), 'adds "on the sofa"'),
        (ROUTE, route(["near the door", *STEPS]), 'adds "the door"'),
        (ROUTE, find("the sink"), "kind"),
        (ROUTE, route(STEPS[1:]), 'drops the step "near the red chair"'),
        (ROUTE, route(["near the chair", *STEPS[1:]]), 'drops "red"'),
        (ROUTE, route([STEPS[0], "near the desk", STEPS[2]]), 'drops "between"'),
        (ROUTE, route(STEPS[::-1]), "another order"),
        (ROUTE, route([*STEPS, "stop at the door"]), "ends at another"),
        (ROUTE, route(["near the rug", *STEPS], []), 'drops the keep-out "near the rug"'),
    ],
)
def test_a_contradiction_is_named(question, reading, said):
    assert said in misreading(question, reading)


@pytest.mark.parametrize(
    ("question", "reading"),
    [
        (PILLOWS, count("the yellow pillows on the couch")),
        (LAMP, find("the tallest round lamp on (the coffee table) and also closest to the window")),
        ("Count the books in the bookcase.", count("books on the bookcase")),
        ("Find the desk with a lamp.", find("the desk with a lamp on it")),
        ("Find the doohickey on the desk.", find("the remote on the desk")),
        ("Find the thing on the desk.", find("the lamp on the desk")),
        ("What would I use to make coffee?", find("the coffee machine")),
        ("Combien de chaises?", count("chairs")),
        ("有几把椅子", count("chairs")),
        ("Find the lamp that is taller than the desk.", find("the tall lamp")),
        (ROUTE, route([STEPS[0], "between the bed and the desk", STEPS[2]])),
    ],
)
def test_other_wording_and_what_the_grammar_cannot_read_are_the_models_to_say(question, reading):
    assert misreading(question, reading) is None


@pytest.mark.parametrize("listens", [True, False])
def test_a_misreading_goes_back_and_the_grammar_stands_if_the_model_insists(listens):
    def model(seen):
        if "set_task" in seen.tools and not (listens and 'drops "yellow"' in seen.user):
            return set_task("numerical", "pillows on the sofa")
        return read(seen)

    result, _ = play(COUNT.question, model, time_limit=8)
    assert result.task.target.colors == ["yellow"]
    assert result.decisions[0]["by"] == ("model" if listens else "rules")
