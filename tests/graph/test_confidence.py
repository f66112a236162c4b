"""`confidence` is about the answer that was given, whoever chose it."""

import re

from tests.graph.model_harness import COUNT, FIND, is_right, play
from tests.prompts.reader import call, read


def test_a_count_that_a_model_made_up_has_a_low_confidence():
    def seventeen(seen):
        usual = read(seen)
        return call(seen, "commit_count", value=17) if usual.name == "commit_count" else usual

    honest, invented = (play(COUNT.question, model)[0] for model in (read, seventeen))
    assert is_right(COUNT, honest) and honest.state["confidence"] > 0.6
    assert invented.answer.value == 17 and invented.state["confidence"] < 0.05


def test_an_anchor_that_a_model_gave_for_the_target_has_a_low_confidence():
    def the_anchor(seen):
        if (usual := read(seen)).name != "commit_object":
            return usual
        anchor = re.search(r"(?m)^id (\d+): tv cabinet", seen.user)[1]
        return call(seen, "commit_object", object_id=int(anchor))

    result, _ = play(FIND.question, the_anchor)
    assert not is_right(FIND, result) and result.state["confidence"] < 0.05
