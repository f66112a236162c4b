"""What a line is taken to ask, alone and after an earlier turn."""

import pytest

from xiao_hei_vln.conversation.requests import Focus
from xiao_hei_vln.conversation.understanding import Situation, understand

CHAIRS = Focus(noun="chair", ids=[3, 4, 5])
LAMP = Focus(noun="lamp", ids=[7], rivals=[9])


def after(first, focus, line, **more):
    return understand(line, Situation(focus, understand(first, Situation()), **more))


@pytest.mark.parametrize(
    ("line", "act", "task"),
    [
        ("How many chairs are there?", "task", "Count chairs."),
        ("Stop at the bed.", "task", "Stop at the bed."),
        ("Is there a laptop?", "exists", "Find a laptop."),
        ("Could you check if there are any cups on the table, please?", "exists", None),
        ("Are there more than three beds?", "exists", "Count beds."),
        ("Is the lamp near the sofa white?", "holds", "Find the lamp near the sofa."),
        ("Is the vase on the table?", "holds", "Find the vase."),
        ("What colour is the sofa?", "color", "Find the sofa."),
        ("tell me what color the sofa is", "color", "Find the sofa."),
        ("How tall is the fridge?", "size", None),
        ("Which room is the bed in?", "room", "Find the bed."),
        ("Where did you last see the kettle?", "last_seen", "Find the kettle."),
        ("What's on the desk?", "contents", "Find the desk."),
        ("Is the bed wider than the sofa?", "larger", "Find the bed closest to the sofa."),
        ("Which is taller, the fridge or the wardrobe?", "which_larger", None),
        ("The sofa is blue, right?", "holds", "Find the sofa."),
        ("Is the sofa blue or green?", "color", "Find the sofa."),
        ("Does the kitchen have a kettle?", "exists", "Find a kettle in the kitchen."),
        ("Is the vase still there?", "exists", "Find a vase."),
        ("What does the desk have on it?", "contents", "Find the desk."),
        ("How close is the bed to the window?", "distance", "Find the bed closest to the window."),
        ("What do you know?", "inventory", None),
        ("Wait, stop!", "stop", None),
        ("Stop, you're going to hit the table!", "stop", None),
        ("stop going to the sofa", "stop", None),
        ("Emergency stop", "stop", None),
        ("Stop at once.", "stop", None),
        ("Do not move.", "stop", None),
        ("Stop right next to the bed.", "task", "Stop at the bed."),
        ("Without moving, go to the bed.", "cannot", None),
        ("Is there another sofa?", "exists", "Count the sofas."),
        ("Are there no vases?", "cannot", None),
        ("Is the sofa red and green?", "cannot", None),
        ("Warm up the soup.", "cannot", None),
        ("Could you dance on the table?", "cannot", None),
        ("Would you mind driving to the bed?", "task", "Stop at the bed."),
        ("Come back to the bed.", "task", "Stop at the bed."),
        ("hwo many chairs", "task", "Count chairs."),
        ("lamp position", "task", "Find the lamp."),
        ("I need a seat. Is there a stool?", "exists", "Find a stool."),
        ("That is all, you can stop.", "stop", None),
        ("Thanks!", "say", None),
        ("Bring me the cup.", "cannot", None),
        ("Is the laptop open?", "cannot", None),
        ("What time is it?", "cannot", None),
        ("Go to it.", "cannot", None),
        ("I want curtains to match, so what colour is the carpet?", "color", "Find the carpet."),
        ("I need a cover for the sofa, so tell me how long it is.", "size", "Find the sofa."),
        ("microwave, which room", "room", "Find the microwave."),
        ("Bet you can't say how many beds the bedroom has.", "task", "Count beds in the bedroom."),
        ("Confirm whether the kitchen comes with a sink.", "exists", "Find a sink in the kitchen."),
        ("Because I have to mop, go and wait by the bed.", "task", "Stop at the bed."),
        ("how many cups i mean pillows are on the bed", "task", "Count pillows on the bed."),
        ("That will do, you may stop now.", "stop", None),
        ("Do not stop until you reach the bed.", "task", "Stop at the bed."),
        ("is there a zorb in the bedroom", "exists", "Find a zorb in the bedroom."),
        ("Count the wiring.", "task", None),
        ("Find the lamp. The red one.", "task", "Find the red lamp."),
        ("Find the life size statue.", "task", "Find the life size statue."),
        ("the wooden door near the mirror", "task", "Find the wooden door near the mirror."),
        ("Our dining table is oak and seats eight.", "cannot", None),
        ("Is the lamp near the sofa working?", "cannot", None),
        ("Find the fridge, and open it.", "cannot", None),
    ],
)
def test_a_line_alone(line, act, task):
    request = understand(line, Situation())
    assert request.act == act
    assert task is None or request.task.describe() == task


def test_a_model_is_asked_what_the_rules_cannot_tell():
    request = understand("Is the laptop open?", Situation(sees=True))
    assert (request.act, request.task.target.noun) == ("open", "laptop")


@pytest.mark.parametrize("line", ["How many of them are red?", "how many are red", "And red ones?"])
def test_a_follow_up_counts_among_the_objects_just_found(line):
    request = after("How many chairs are there?", CHAIRS, line)
    target = request.task.target
    assert (request.task.kind, target.noun, target.colors) == ("numerical", "chair", ["red"])
    if "how many" in line.lower():
        assert target.object_ids == CHAIRS.ids and not request.may_drive


def test_old_findings_are_checked_again():
    assert after("Find the lamp.", LAMP, "What colour is it?", now=3600).may_drive


def test_it_and_the_other_one_are_particular_objects():
    go = after("Find the lamp near the bed.", LAMP, "Go to it")
    assert go.task.steps[0].anchors[0].object_ids == [7]
    other = after("Go to the lamp.", LAMP, "No, the other one.").task.steps[0].anchors[0]
    assert (other.object_ids, other.other_than) == ([9], [7])


def test_a_pronoun_with_its_own_antecedent_is_left_alone():
    request = after("Find the lamp.", LAMP, "Find the table with a vase on it.")
    assert request.task.things() == ["table", "vase"] and not request.detail


def test_an_ellipsis_keeps_the_rest_of_the_last_question():
    first = "How many chairs are in the kitchen?"
    assert after(first, CHAIRS, "And tables?").task.describe() == "Count tables in the kitchen."
    assert "bedroom" in after(first, CHAIRS, "What about in the bedroom?").task.describe()


@pytest.mark.parametrize("remark", ["Don't move,", "Without moving,", "Stay where you are."])
def test_it_stays_when_it_is_told_to(remark):
    request = understand(f"{remark} how many vases are there?", Situation())
    assert request.task.kind == "numerical" and not request.may_drive


def test_a_follow_up_to_a_question_about_the_past_stays_too():
    assert not after("Where did you last see the lamp?", LAMP, "And the kettle?").may_drive


def test_a_doubt_repeats_the_task_and_checks_it():
    request = after("How many chairs are there?", CHAIRS, "Are you sure?")
    assert (request.task.kind, request.detail) == ("numerical", "rewritten")
    assert after("Find the lamp.", LAMP, "Is it still there?").may_drive


def test_a_pronoun_stands_for_one_phrase_only():
    request = after("Find the lamp.", LAMP, "How far is it from the blue lamp?")
    assert request.task.target.object_ids == request.about.other_than == LAMP.ids
    assert not request.about.object_ids


def test_a_pronoun_means_what_its_own_line_names_sooner_than_the_focus():
    target = after("Find the lamp.", LAMP, "I lost my kettle. Can you look for it?").task.target
    assert (target.noun, target.object_ids) == ("kettle", [])


@pytest.mark.parametrize(
    "line", ["what colur even is it", "and that's of which colour?", "State its colour."]
)
def test_a_cue_is_spotted_in_any_wording(line):
    request = after("Find the lamp.", LAMP, line)
    assert (request.act, request.task.target.object_ids) == ("color", [7])


def test_a_gist_never_drops_a_step_or_a_keep_out():
    task = understand("Erm, scoot to the sofa; avoid the rug; go to the bed.", Situation()).task
    assert len(task.steps) == 2 and len(task.avoid) == 1


@pytest.mark.parametrize("words", ["the other lamp", "the other one", "the other white lamp"])
def test_a_question_about_the_other_one_leaves_out_the_focus(words):
    target = after("Find the lamp.", LAMP, f"How tall is {words}?").task.target
    assert (target.noun, target.other_than) == ("lamp", [7]) and 7 not in target.object_ids


def test_the_other_side_is_no_other_object():
    line = "Find the lamp on the other side of the bed."
    assert not after("Find the lamp.", LAMP, line).task.target.other_than
