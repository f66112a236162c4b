"""Memory within one running agent, and from one run to the next."""

import json
import logging
import math
from contextlib import closing
from itertools import pairwise

import pytest

from tests.conversation.small import THINGS, hasty, room
from xiao_hei_vln import Chat, InputError, run_episode
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.perception.mapping.tracking.persistence import Persistence
from xiao_hei_vln.runtime import memory_file

COUNT = "How many vases are on the table?"
ROOM, ONE_GONE = room(*THINGS), room(*THINGS[:2], THINGS[3])


def driven(result):
    return sum(math.dist(a[1:], b[1:]) for a, b in pairwise(result.trajectory))


def cli(*args):
    with pytest.raises(SystemExit) as end:
        main([*map(str, args)])
    return end.value.code


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    assert run_episode(ROOM, COUNT, hasty(memory_dir=folder)).answer.value == 2
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def saved(first_run, tmp_path):
    for name, content in first_run.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_an_old_sighting_counts_for_less_the_more_movable_the_thing():
    seen = Persistence(seen_at=0.0)
    assert seen.chance("cup", 1e6) == 1
    seen.age()
    assert seen.chance("cup", 1e6) < seen.chance("cup", 60) < seen.chance("sofa", 1e6)
    seen.missed(1.0)
    assert seen.chance("cup", 60) < 0.5 < seen.chance("sofa", 60)
    seen.found(60)
    seen.found(61)
    assert seen.chance("cup", 61) > 0.99


def test_what_is_taken_away_and_put_back_is_noticed():
    with closing(Chat(ROOM, hasty())) as chat:
        counts = []
        for scene in (ROOM, ONE_GONE, ROOM):
            chat.session.simulator.change_scene(scene)
            counts.append(chat.say(COUNT).result.answer.value)
    assert counts == [2, 1, 2]


def test_a_look_for_something_else_is_no_miss():
    with closing(Chat(ROOM, hasty())) as chat:
        for line in (COUNT, "Find the sofa.", "Find the table.", "Find the sofa."):
            chat.say(line)
        assert "2 vases" in chat.say("What do you know?").result.answer.value


def test_earlier_misses_do_not_speak_against_a_thing_that_is_new():
    with closing(Chat(ONE_GONE, hasty())) as chat:
        for _ in range(3):
            chat.say(COUNT)
        chat.session.simulator.change_scene(ROOM)
        result = chat.say(COUNT).result
    new = max(result.space.maps.objects._state.tracks.values(), key=lambda each: each.object_id)
    assert (result.answer.value, new.usual_label) == (2, "vase") and new.evidence.missed < 0.5


def test_a_saved_memory_is_checked_by_looking(saved):
    assert run_episode(ONE_GONE, COUNT, hasty(memory_dir=saved)).answer.value == 1


def test_a_new_noun_is_found_in_the_keyframes_of_the_scene_as_it_was(saved):
    without_sofa = room(*THINGS[:3])
    result = run_episode(without_sofa, "Where did you last see the sofa?", hasty(memory_dir=saved))
    assert math.dist(result.answer.center.as_tuple()[:2], (-0.5, -1.9)) < 0.5
    assert "ago" in result.answer.rationale and driven(result) < 0.1


def test_another_buildings_memory_is_neither_used_nor_written(saved, first_run, caplog):
    hall = room(THINGS[3], length=9.0, width=6.5)
    with caplog.at_level(logging.WARNING):
        result = run_episode(hall, "Find the sofa.", hasty(memory_dir=saved))
    assert "another building" in caplog.text
    assert not any(item.label == "vase" for item in result.objects)
    assert {path.name: path.read_bytes() for path in saved.iterdir()} == first_run


def test_maps_that_are_dropped_at_a_pose_jump_do_not_replace_the_memory(saved):
    with closing(Chat(ROOM, hasty(memory_dir=saved))) as chat:
        chat.say("What do you know?")
        chat.session.responder.forget_maps()
        assert "2 vases" in chat.say("What do you know?").result.answer.value
    assert sum(o.label == "vase" for o in memory_file.read(saved, (0, 0, 0)).objects.objects()) == 2


def test_a_second_process_is_refused_and_a_damaged_file_is_kept(saved):
    held = memory_file.lock(saved)
    with pytest.raises(InputError, match="in use"):
        run_episode(ROOM, COUNT, hasty(memory_dir=saved))
    held.release()
    torn = (saved / "memory.npz").read_bytes()[:5000]
    (saved / "memory.npz").write_bytes(torn)
    with pytest.raises(InputError, match="damaged"):
        run_episode(ROOM, COUNT, hasty(memory_dir=saved))
    assert (saved / "memory.npz").read_bytes() == torn


def test_it_can_be_listed_exported_and_edited(saved, capsys):
    def vases():
        capsys.readouterr()
        assert cli("memory", saved, "--json", "--export", saved / "graph.json") == 0
        rows = json.loads(capsys.readouterr().out)["objects"]
        return [row["id"] for row in rows if row["label"] == "vase"]

    first, second = vases()
    assert len(json.loads((saved / "graph.json").read_text())["objects"]) == 3
    assert cli("memory", saved, "--forget", first, "--forget", 999) == 2
    assert cli("memory", saved, "--forget", first) == 0
    assert vases() == [second]
