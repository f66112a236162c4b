"""Whole turns with the simulated robot."""

import json
import queue
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from tests.conversation.small import THINGS, hasty, room
from tests.models.servers import ModelServer
from tests.prompts.reader import read
from xiao_hei_vln import Chat, InputError, run_episode
from xiao_hei_vln.cli.chat import Lines
from xiao_hei_vln.models.request import ToolCall

ROOM = room(*THINGS)


def metres(result):
    (_, x1, y1), (_, x2, y2) = result.trajectory[0], result.trajectory[-1]
    return abs(x2 - x1) + abs(y2 - y1)


def test_follow_ups_are_about_what_was_just_found():
    with closing(Chat(ROOM, hasty())) as chat:

        def say(line, **how):
            return chat.say(line, **how).result

        assert say("How many vases are on the table?").answer.value == 2
        red = say("How many of them are red?")
        assert red.answer.value == 1 and metres(red) < 0.1
        assert say("Is it on the table?").answer.value is True
        assert say("What colour is it?").answer.value == "red"
        assert say("No, the other one.").answer.value == "blue"
        assert float(say("How tall is it?").answer.value.split()[0]) == pytest.approx(0.3, abs=0.08)
        assert say("What is it standing on?").answer.value == "table"
        assert say("Is the table taller than the sofa?").answer.value is False
        assert say("Which is wider, the table or the sofa?").answer.value == "the sofa"
        assert "2 vases" in say("What do you know?").answer.value
        refused = say("Pick it up.")
        assert "cannot" in refused.answer.value and refused.sim_seconds <= 1
        assert "not allowed" in say("Go to the sofa.", may_drive=False).answer.value

        ticks = []
        stopped = say("Go to the sofa.", on_tick=ticks.append, cancelled=lambda: len(ticks) > 12)
        assert stopped.answer.value == "Stopped." and stopped.sim_seconds < 9
        assert chat.session.simulator.at_rest


def test_what_is_absent_is_not_found_unless_a_guess_is_wanted():
    quick = {"exploration_max_seconds": 12}
    answer = run_episode(ROOM, "Find the piano.", hasty(**quick)).answer
    assert answer.kind == "not_found" and "looked" in answer.rationale
    assert run_episode(ROOM, "Is there a piano?", hasty(**quick)).answer.value is False
    guess = run_episode(ROOM, "Find the piano.", hasty(guess=True, **quick)).answer
    assert guess.kind == "object_reference"


def test_a_single_question_has_no_it():
    with pytest.raises(InputError, match="which object you mean"):
        run_episode(ROOM, "Go to it", hasty())


@pytest.mark.slow
def test_a_model_answers_an_open_question_from_the_close_up():
    def answer(seen):
        if "answer_question" not in seen.tools:
            return read(seen)
        assert "is the sofa dirty" in seen.user and seen.images
        return ToolCall("answer_question", {"answer": "No.", "rationale": "It is spotless."})

    with ModelServer("vllm", answer) as server:
        result = run_episode(
            ROOM, "Is the sofa dirty?", server.settings(show_images=True, patience=0)
        )
    assert (result.answer.kind, result.answer.value) == ("yes_no", False)


def test_the_command_prints_one_object_for_each_line(tmp_path):
    lines = "hello\r\n\nWhat is the weather?\nstop\n" + "x" * 3000
    command = [sys.executable, "-m", "xiao_hei_vln", "chat", "--json"]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, cwd=tmp_path)
    said = [json.loads(line)["answer"] for line in done.stdout.splitlines()]
    assert done.returncode == 0 and [each["kind"] for each in said] == ["text"] * 4
    assert said[2]["value"] == "Stopped." and "2,000" in said[3]["value"]


def test_what_was_just_found_may_be_gone():
    with closing(Chat(ROOM, hasty())) as chat:
        chat.say("Find the blue vase.")
        chat.session.simulator.change_scene(room(*THINGS[:2], THINGS[3]))
        assert chat.say("Is it still there?").result.answer.value is False
        unsearched = chat.say("How many beds are there?", may_drive=False).result
        assert unsearched.state["confidence"] < 0.5 and "not to move" in unsearched.answer.rationale


def test_a_stop_cancels_the_lines_that_wait_before_it():
    typed, read_on = queue.Queue(), threading.Event()

    def stream():
        yield from iter(typed.get, None)
        read_on.set()

    typed.put("go to the sofa")
    lines = Lines(stream())
    each = lines.each(None)
    next(each)
    for line in ("go to the table", "stop", "find the vase", None):
        typed.put(line)
    read_on.wait()
    assert [lines.has_stop() for _ in each] == [True, False, False]
