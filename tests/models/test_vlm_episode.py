"""A whole question with the model as the eyes, at the free tier's five requests a minute."""

import pytest

from tests.models.boxes import asked_labels, true_boxes
from tests.models.examples import connected
from xiao_hei_vln import episode
from xiao_hei_vln.models import client as client_module
from xiao_hei_vln.models.pacing import RateLimit
from xiao_hei_vln.models.vlm_detector import VlmDetector
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.settings import Settings

DECISIONS = 9  # a classification and eight decisions, which would share the budget


class TrueEyes:
    """Takes the simulated detector's place, and keeps it for the loopback model to consult."""

    def __init__(self):
        self.vlm = self.truth = self.frame = None

    def detect(self, image, labels):
        self.frame = image
        return self.vlm.detect(image, labels)

    def answer(self, seen):
        return true_boxes(seen, self.truth.detect(self.frame, asked_labels(seen)))


@pytest.mark.slow
@pytest.mark.parametrize("wire", ["vllm", "gemini"])
def test_a_count_is_right_and_in_time_at_five_requests_a_minute(wire, monkeypatch):
    eyes, waited = TrueEyes(), [0.0]

    class FivePerMinute(RateLimit):
        """Adds up the waiting instead of doing it, as though nothing else took any time."""

        def __init__(self, _):
            super().__init__(5, lambda: waited[0])

        def take(self):
            while wait := super().take():
                waited[0] += wait
            return 0.0

    class Responder(episode._SimulatedResponder):
        def __init__(self, settings, *, detector, **options):
            eyes.truth = detector
            super().__init__(settings, detector=eyes, **options)

    monkeypatch.setattr(client_module, "RateLimit", FivePerMinute)
    monkeypatch.setattr(episode, "_SimulatedResponder", Responder)
    case = bundled_cases()[0]
    with connected(wire, eyes.answer) as (server, client):
        eyes.vlm = VlmDetector(client)
        result = episode.run_episode(open_scene(None), case.question, Settings())
    assert server.seen
    assert result.answer.value == case.answer
    assert result.sim_seconds + waited[0] + DECISIONS * 60 / 5 < 600
