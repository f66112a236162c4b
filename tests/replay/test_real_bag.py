"""Real pixels and a real detector: going through a bag and a sidecar changes no answer."""

import sys
from contextlib import closing

import pytest

from tests.replay.bag_writer import rows_of, write_bag
from tests.replay.real_views import MODEL, PATIENCE, agree, posed_scene, sidecar
from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.evals.offline.predictors import Rules
from xiao_hei_vln.evals.replay.world import RecordedWorld
from xiao_hei_vln.mission.replay import Replay
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.ros.bags import Bag
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.runtime import loop
from xiao_hei_vln.runtime.responder import Offline, Responder
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.settings import Settings

pytestmark = [pytest.mark.perception, pytest.mark.slow]


def test_a_bag_through_the_sidecar_gives_the_answers_of_the_pictures(data, tmp_path):
    posed = posed_scene(data)
    cases = [
        case
        for name in ("official.jsonl", "model_labelled.jsonl")
        for case, _ in iter_cases(data / name)
        if case.scene == posed.scene.name and case.type != "instruction_following"
    ]

    def answers(snapshots, detector):
        settings = Settings(camera=",".join(map(str, posed.camera_offset)), time_limit=1e6)
        offline = Offline(replay=Replay(spacing=0, labels=tuple(posed.labels)))
        responder = Responder(settings, detector=detector, record=False, offline=offline)
        world = RecordedWorld(snapshots, "", has_terrain=True, on_end=responder.end_recording)
        loop.run(world, responder)
        assert len(responder.workspace().looks) == 13
        found = Scene("map", tuple(responder.workspace().known.values()))
        return [Rules().predict(case, found).prediction for case in cases]

    path = write_bag(tmp_path / "bag", rows_of(posed.snapshots()))
    with sidecar(sys.executable, tmp_path) as url, closing(Bag(path, RosSettings())) as bag:
        from_bag = answers(bag.snapshots(2.0), SidecarDetector(url, timeout=PATIENCE))
    from_pictures = answers(posed.snapshots(), LocalDetector(MODEL))

    assert len(cases) == 19
    assert sum(answer is not None for answer in from_pictures) > 15
    pairs = zip(cases, from_pictures, from_bag, strict=True)
    assert [case.id for case, a, b in pairs if not agree(a, b, least_iou=0.99)] == []
