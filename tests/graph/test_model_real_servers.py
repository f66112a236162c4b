"""Episodes against real servers. The model is tiny, so this proves the wire and the guards."""

from collections import Counter

import pytest

from tests.graph.model_harness import COUNT, DRIVE, FIND, FLAT
from tests.models.real_servers import real_llama_server, real_model, real_ollama  # noqa: F401
from tests.models.servers import KEY
from xiao_hei_vln.episode import run_episode

pytestmark = pytest.mark.models


@pytest.mark.parametrize(
    ("case", "mode"),
    [(COUNT, "json"), (FIND, "json"), (DRIVE, "tools")],
    ids=["count", "find", "drive"],
)
def test_an_episode_ends_in_a_valid_answer(real_model, case, mode, request, capsys):  # noqa: F811
    settings = real_model(qwen_call_mode=mode, qwen_max_ticks=2, qwen_max_output_tokens=96)
    result = run_episode(FLAT, case.question, settings)
    statuses = Counter(receipt.status for receipt in result.receipts)
    refusals = Counter(a.error[:60] for r in result.receipts for a in r.attempts if a.error)
    with capsys.disabled():
        print(f"\n{request.node.callspec.id} ({mode}): {dict(statuses)}; refused: {dict(refusals)}")

    # The model may well misread the kind, and then its reading is the one to be answered.
    assert result.type == result.task.kind
    assert result.sim_seconds < settings.time_limit
    assert not statuses["failed"], [receipt.error for receipt in result.receipts]
    assert result.fallbacks == statuses["needs_revision"]
    acted = [row["tool"] for row in result.decisions if row["by"] == "model"]
    assert acted == [receipt.call.name for receipt in result.receipts if receipt.call]
    assert not any(KEY in receipt.model_dump_json() for receipt in result.receipts)
