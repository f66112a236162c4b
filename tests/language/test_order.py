"""However an order is worded, the steps come out in the order in which to drive them."""

from itertools import product

import pytest

from xiao_hei_vln.language.parse import parse_question

# In each, the sofa comes first and the bed last. {go} and {pass} are filled with each verb.
PLAIN = """
{go} the bed after you {pass} the sofa.
{go} the bed, after you {pass} the sofa.
{go} the bed only after you {pass} the sofa.
{go} the bed, but only after you {pass} the sofa.
{go} the bed after you first {pass} the sofa.
{go} the bed once you {pass} the sofa.
{go} the bed as soon as you {pass} the sofa.
{go} the bed, but first {pass} the sofa.
{go} the bed but first, {pass} the sofa.
{go} the bed. But first, {pass} the sofa.
{go} the bed. First, though, {pass} the sofa.
{go} the bed, but {pass} the sofa first.
{go} the bed, but {pass} the sofa before that.
{go} the bed, but {pass} the sofa before.
{go} the bed, but {pass} the sofa beforehand.
{go} the bed, but {pass} the sofa on the way.
{go} the bed, but before that {pass} the sofa.
{go} the bed, but before that, {pass} the sofa.
{go} the bed, but before you do, {pass} the sofa.
{go} the bed, but before you do that, {pass} the sofa.
{go} the bed, but before you get there, {pass} the sofa.
{go} the bed, but before going there {pass} the sofa.
{go} the bed, but prior to that {pass} the sofa.
{go} the bed, but not before you {pass} the sofa.
{go} the bed, but not until you {pass} the sofa.
{go} the bed. On the way, {pass} the sofa.
{go} the bed, and on your way there {pass} the sofa.
{go} the bed. Beforehand, {pass} the sofa.
{go} the bed. Do that after you {pass} the sofa.
{go} the bed, and only after you {pass} the sofa.
{go} the bed provided you first {pass} the sofa.
{go} the bed, but before anything else {pass} the sofa.
{go} the bed, but to start with, {pass} the sofa.
As you go to the bed, {pass} the sofa.
{pass} the sofa and after {go} the bed.
{go} the bed last, and {pass} the sofa first.
{go} the bed second, and {pass} the sofa first.
Don't {go} the bed until you {pass} the sofa.
Do not {go} the bed before you {pass} the sofa.
After you {pass} the sofa, {go} the bed.
Once you {pass} the sofa {go} the bed.
Only after you {pass} the sofa, {go} the bed.
Before you {go} the bed, {pass} the sofa.
Before you {go} the bed, first {pass} the sofa.
Before you {go} the bed, {pass} the sofa first.
{pass} the sofa before you {go} the bed.
{pass} the sofa, before you {go} the bed.
{pass} the sofa first, before you {go} the bed.
{pass} the sofa first, then {go} the bed.
{pass} the sofa, and after that {go} the bed.
{pass} the sofa, after which {go} the bed.
{pass} the sofa, and only then {go} the bed.
{pass} the sofa and {go} the bed after.
{pass} the sofa and {go} the bed afterwards.
{pass} the sofa, and after, {go} the bed.
{pass} the sofa. Once you are there, {go} the bed.
{pass} the sofa. Having done that, {go} the bed.
{pass} the sofa. Once that is done, {go} the bed.
{pass} the sofa and after doing so {go} the bed.
{pass} the sofa on your way to the bed.
On your way to the bed, {pass} the sofa.
First {pass} the sofa, second {go} the bed.
Finally {go} the bed, but first {pass} the sofa.
"""
GERUND = """
{go} the bed after {pass} the sofa.
{go} the bed, after first {pass} the sofa.
{go} the bed, but not before {pass} the sofa.
{go} the bed, {pass} the sofa first.
{go} the bed, first {pass} the sofa.
{go} the bed, {pass} the sofa on the way.
After {pass} the sofa, {go} the bed.
"""
PERFECT = """
{go} the bed after you have {pass} the sofa.
{go} the bed once you've {pass} the sofa.
{go} the bed when you have {pass} the sofa.
{go} the bed after having {pass} the sofa.
{go} the bed, having {pass} the sofa.
{go} the bed having first {pass} the sofa.
Having {pass} the sofa, {go} the bed.
Having first {pass} the sofa, {go} the bed.
Once you have {pass} the sofa, {go} the bed.
Don't {go} the bed until you have {pass} the sofa.
"""
WORDINGS = [
    (template, verbs)
    for templates, verbs in (
        (PLAIN, ["stop by", "stop at", "pass", "visit", "go near", "wait at", "swing by"]),
        (GERUND, ["stopping by", "stopping at", "passing", "visiting", "pausing at"]),
        (PERFECT, ["stopped by", "stopped at", "passed", "visited", "been to", "waited at"]),
    )
    for template in templates.strip().splitlines()
]


def route(sentence):
    task = parse_question(sentence)
    places = " ".join(anchor.describe() for step in task.steps for anchor in step.anchors)
    return places.replace("the ", ""), task.avoid, task.unparsed


@pytest.mark.parametrize(("template", "verbs"), WORDINGS)
def test_the_route_ends_at_the_bed(template, verbs):
    for go, verb in product(["go to", "stop at"], verbs):
        sentence = template.format_map({"go": go, "pass": verb})
        assert route(sentence) == ("sofa bed", [], []), sentence


@pytest.mark.parametrize(
    "sentence",
    [
        "Go to the bed after you stop by the sofa and the desk.",
        "Go to the bed after you stop by the sofa and stop at the desk.",
        "Go to the bed after you stop by the sofa and then the desk.",
        "Go to the desk after you visit the sofa and then stop at the bed.",
        "Go to the bed after stopping at the desk after passing the sofa.",
        "Go to the desk after you stop by the sofa, then go to the bed.",
        "Go to the desk after you pass the sofa, and stop at the bed.",
        "Go to the desk after passing the sofa and stop at the bed.",
        "Go to the desk after passing the sofa and then stop at the bed.",
        "Go to the desk after you stop by the sofa and finally stop at the bed.",
        "Go to the desk after the sofa. Stop at the bed.",
        "Go to the sofa, then go to the bed after you stop by the desk.",
        "Go to the sofa, and after you stop by the desk, go to the bed.",
        "Go to the sofa. After you pass the desk, stop at the bed.",
        "Go to the sofa, then go to the bed, but first stop at the desk.",
        "Go to the sofa. Before you stop at the bed, stop at the desk.",
        "Go to the bed, but first stop at the sofa and then at the desk.",
        "Go to the bed, but first stop at the sofa and the desk.",
        "Go to the desk, but first stop at the sofa. Then go to the bed.",
        "Before you go to the desk and the bed, stop at the sofa.",
        "Before going to the desk, stop at the sofa. Then go to the bed.",
        "Go to the sofa, then the bed, but before the bed visit the desk.",
        "Go to the sofa and the bed. After the sofa, stop by the desk.",
        "Go to the sofa. Once you reach the sofa, go to the desk and then the bed.",
        "End at the bed. Start at the sofa, then pass the desk.",
        "Finish at the bed, but start with the sofa and then the desk.",
        "Visit the desk and the bed after you stop by the sofa.",
        "Visit the desk and the bed, but first the sofa.",
        "End up at the bed. Pass the sofa, then the desk.",
        "Go to the sofa and the desk. Start driving to the bed.",
        "Go to the sofa when you are here and then the desk and the bed.",
        "Go to the desk after a stop at the sofa, then go to the bed.",
        "Go to the bed, with a stop at the sofa and the desk.",
        "Go to the desk from the sofa, and stop at the bed.",
        "Go to the desk, but the sofa comes first. Then go to the bed.",
        "Go to the bed via the sofa and the desk.",
        "Go to the desk via the sofa and stop at the bed.",
        "Go to the desk, passing the sofa, and stop at the bed.",
    ],
)
def test_three_places(sentence):
    assert route(sentence) == ("sofa desk bed", [], [])


def test_a_ban_that_lasts_until_a_place_is_still_a_ban():
    task = parse_question("Don't go near the rug before you reach the bed.")
    assert task.describe() == "Stop at the bed; avoid the path near the rug."


def test_a_keep_out_on_the_way_leaves_the_order():
    assert route("While going to the sofa, avoid the rug, then stop at the bed.")[0] == "sofa bed"


def test_a_second_visit_is_kept():
    assert route("Go to the sofa, then the bed. Once you get to the sofa, go to the desk.")[0] == (
        "sofa bed sofa desk"
    )
