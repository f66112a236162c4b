"""With `fallback`, the model's eyes give way to a detector, and come back."""

from contextlib import closing

import numpy as np
import pytest

from tests.graph.harness import loop
from tests.models.boxes import as_call
from tests.models.servers import ModelServer
from tests.models.wires import error
from tests.ros.stand_in import QUESTION, RIGHT_COUNT, ROOM, see_red
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models import availability, pacing
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection import factory
from xiao_hei_vln.models.detection.factory import build_detector
from xiao_hei_vln.models.detection.fallback import ChainEntry, FallbackChain
from xiao_hei_vln.perception.detectors.inputs import read_panorama
from xiao_hei_vln.ros.config import resolve, with_fallback
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.world import World

FRAME = ImageFrame.from_rgb(np.zeros((64, 192, 3), np.uint8))
LOCAL_SCORE = 0.123


class Local:
    def __init__(self, *_, use_gpu=True, **__):
        self.use_gpu, self.started, self.fails, self.looks = use_gpu, False, False, 0

    def start(self):
        self.started = True

    def detect(self, image, labels):
        self.looks += 1
        if self.fails:
            raise DetectorError("out of memory")
        return [Detection(labels[0], LOCAL_SCORE, (0, 0, 9, 9))]


@pytest.fixture
def local(monkeypatch):
    monkeypatch.setattr(factory, "LocalDetector", Local)
    monkeypatch.setattr(factory, "find_spec", lambda name: True)


def looks_locally(detector):
    (found,) = detector.detect(FRAME, ["sofa"])
    return found.score == LOCAL_SCORE


@pytest.mark.parametrize(
    "outage",
    [error("gemini", 402, "Your prepayment credits are depleted."), error("gemini", 401, "No.")],
)
def test_the_failed_look_is_repeated_locally_and_the_model_comes_back(
    local, outage, monkeypatch, caplog
):
    caplog.set_level("INFO")
    now = [0.0]
    monkeypatch.setattr(availability, "Breaker", lambda: pacing.Breaker(lambda: now[0]))
    sofa = [("sofa", 0.2, 0.2, 0.3, 0.3)]
    with ModelServer("gemini", lambda seen: as_call(seen, sofa)) as server:
        settings = server.settings(fallback=True)
        with closing(connect(settings)) as client:
            detector = build_detector(settings, client)
            detector._clock = lambda: now[0]
            assert not looks_locally(detector)
            server.script(outage)
            assert [looks_locally(detector) for _ in range(3)] == [True] * 3
            assert len(server.seen) == 2
            now[0] += pacing.FIRST_PAUSE_SECONDS
            assert not looks_locally(detector)
    assert caplog.text.count("for now, because") == caplog.text.count("working now") == 1


def test_a_loading_model_holds_up_no_look(local):
    with ModelServer("vllm") as server:
        server.loading = True
        settings = server.settings(fallback=True, qwen_timeout=3600)
        with closing(connect(settings)) as client:
            detector = build_detector(settings, client)
            assert looks_locally(detector)
            assert (client.state(), detector.is_about_to_improve()) == ("warming", False)
            server.loading, server.answer = False, lambda seen: as_call(seen, [])
            assert client.wait_ready(30) and detector.is_about_to_improve()
            assert detector.detect(FRAME, ["sofa"]) == []
            assert not detector.is_about_to_improve()


@pytest.mark.parametrize(("responder", "named"), [("gemini", "API_KEY"), ("qwen", "a server")])
def test_a_model_that_is_not_set_up_is_down_and_says_why(local, responder, named, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    settings = Settings(responder=responder, fallback=True)
    with closing(connect(settings)) as client:
        assert not client.wait_ready(30)
        assert (client.state(), named in client.problem()) == ("down", True)
        assert looks_locally(build_detector(settings, client))


@pytest.mark.parametrize(
    ("choice", "gpu_and_started"),
    [
        ({"responder": "qwen"}, [(True, False), (False, True)]),
        ({"responder": "qwen", "detector": "local"}, [(True, True), (False, False)]),
        ({"responder": "gemini"}, [(True, True), (False, False)]),
        ({"perception_base_url": "http://127.0.0.1:9"}, [(True, False), (False, False)]),
    ],
)
def test_a_stand_in_leaves_the_gpu_to_vllm_and_one_at_most_is_loaded_ahead(
    local, choice, gpu_and_started
):
    with closing(connect(Settings(responder="gemini", fallback=True))) as keyless:
        entries = build_detector(Settings(fallback=True, **choice), keyless).entries
    found = [entry.detector for entry in entries if isinstance(entry.detector, Local)]
    assert [(each.use_gpu, each.started) for each in found] == gpu_and_started


def test_a_failing_detector_is_paused_for_longer_each_time_unless_it_is_the_only_one():
    first, second, now = Local(), Local(), [0]
    chain = FallbackChain([ChainEntry(first), ChainEntry(second)], clock=lambda: now[0])
    first.fails, tried = True, []
    for now[0] in range(120):
        chain.detect(FRAME, ["sofa"])
        tried += [now[0]] * (first.looks - len(tried))
    assert (tried, chain.level) == ([0, 5, 15, 35, 75, 115], 1)
    second.fails = True
    with pytest.raises(DetectorError, match="out of memory"):
        chain.detect(FRAME, ["sofa"])
    first.fails = False
    assert chain.detect(FRAME, ["sofa"])
    assert chain.level == 0


def test_with_no_detector_at_all_each_look_is_an_outage(monkeypatch):
    monkeypatch.setattr(factory, "find_spec", lambda name: None)
    with pytest.raises(DetectorError, match="torch is not installed"):
        build_detector(Settings(fallback=True)).detect(FRAME, ["sofa"])


def test_competition_turns_the_fallback_on_unless_it_was_turned_off():
    given = [{}, {"competition": True}, {"competition": True, "fallback": False}]
    assert [with_fallback(*resolve(each)).fallback for each in given] == [False, True, False]


@pytest.mark.perception
def test_the_real_small_detector_stands_in_for_a_model_with_no_key(data):
    settings = Settings(responder="gemini", fallback=True)
    frame = ImageFrame.from_rgb(read_panorama(data / "scenes/livingroom_3/views/view_1.jpg"))
    with closing(connect(settings)) as client:
        detector = build_detector(settings, client)
        assert "sofa" in {found.label for found in detector.detect(frame, ["sofa", "chair"])}
    assert detector.level == 1


@pytest.mark.slow
def test_a_room_that_a_blind_stand_in_has_searched_is_searched_again_by_the_model(
    local, monkeypatch, tmp_path
):
    monkeypatch.setattr(Local, "detect", lambda *_: [])
    (tmp_path / "object_list.txt").write_text(ROOM)
    world = World(open_scene(tmp_path))
    with ModelServer("vllm", see_red) as server:
        server.loading = True
        with closing(Responder(server.settings(fallback=True), record=False)) as responder:
            loop(world, responder, QUESTION, seconds=90)
            assert responder.workspace().looks and not responder.is_done()
            server.loading = False
            assert responder._model.wait_ready(60)
            assert loop(world, responder, QUESTION)[-1].value == RIGHT_COUNT
