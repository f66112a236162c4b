"""The image's Cyclone DDS configuration, under the real Cyclone DDS (Debian's cyclonedds-tools)."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from xiao_hei_vln.ros.preflight import PANORAMA_BYTES, RMEM_MAX

pytestmark = [
    pytest.mark.ros,
    pytest.mark.skipif(not shutil.which("ddsperf"), reason="needs cyclonedds-tools"),
]

BAKED = Path(__file__).parents[2] / "ai_module/src/dummy_vlm/config/cyclonedds.xml"
LOOPBACK_ONLY = (
    '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>'
    "<AllowMulticast>false</AllowMulticast></General>"
    "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
    '<Peers><Peer address="127.0.0.1"/></Peers></Discovery>'
)
SECONDS, HERTZ = 6, 10


def start(domain, uri, *words):
    command = ["ddsperf", "-i", str(domain), "-k", "1", *words]
    environment = {**os.environ, "CYCLONEDDS_URI": f"{uri},{LOOPBACK_ONLY}".lstrip(",")}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def images_received(domain, uri, *, reliable):
    """Of about 60, from a publisher with Cyclone's defaults, as the organisers' system has."""
    qos = [] if reliable else ["-u"]
    with start(domain, uri, *qos, "-D", str(SECONDS + 3), "sub") as reader:
        sending = ["pub", f"{HERTZ}Hz", "size", str(PANORAMA_BYTES)]
        start(domain, "", *qos, "-D", str(SECONDS), *sending).communicate()
        said = reader.communicate()[0]
    assert not re.search("config:|unknown|deprecated|failed", said), said
    return max(map(int, re.findall(r"size \d+ total (\d+)", said)), default=0)


def test_cyclone_takes_both_settings(stage):
    tracing = "<Tracing><Verbosity>config</Verbosity><OutputFile>stdout</OutputFile></Tracing>"
    said = start(stage.domain, f"file://{BAKED},{tracing}", "-D", "0.2", "sub").communicate()[0]
    assert re.search(r"SocketReceiveBufferSize.*max.*: 10 MiB", said)
    assert re.search(r"Internal/NackDelay.*: 0 s", said)


def test_panoramas_arrive_best_effort_where_the_host_allows_the_buffer(stage):
    if int(RMEM_MAX.read_text()) < PANORAMA_BYTES:
        pytest.skip("net.core.rmem_max is smaller than a panorama")
    assert images_received(stage.domain, f"file://{BAKED}", reliable=False) >= SECONDS * HERTZ / 2


def test_panoramas_arrive_reliably_through_ubuntus_usual_buffer(stage, tmp_path):
    small = tmp_path / "small.xml"
    small.write_text(BAKED.read_text().replace("10MiB", "208KiB"))
    assert images_received(stage.domain, f"file://{small}", reliable=True) >= SECONDS
