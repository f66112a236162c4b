"""Bags as recorders leave them."""

import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zstandard
from rosbags.rosbag2 import CompressionFormat, CompressionMode

from tests.replay.bag_writer import EPOCH, write_bag
from tests.replay.test_bags import read, stamps, turning_robot
from xiao_hei_vln.ros.bags import Bag, is_bag
from xiao_hei_vln.ros.config import RosSettings

STORAGES = ["mcap", "sqlite3"]
ROWS = turning_robot(camera_delay=0.0)


def storage_file(folder):
    [file] = [path for path in folder.iterdir() if path.suffix != ".yaml"]
    return file


def split(tmp_path, storage, compression=None, rows=ROWS):
    """Three files and no metadata."""
    folder, third = tmp_path / "split", -(-len(rows) // 3)
    folder.mkdir()
    for n in range(3):
        part = write_bag(tmp_path / f"run_{n}", rows[n * third :][:third], storage, compression)
        shutil.move(storage_file(part), folder)
    return folder


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return stamps(read(write_bag(tmp_path_factory.mktemp("clean") / "bag", ROWS)))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_compressed_parts_need_no_metadata(tmp_path, storage, mode, expected, caplog):
    folder = split(tmp_path, storage, (mode, CompressionFormat.ZSTD))
    assert is_bag(folder) and all(map(is_bag, folder.iterdir()))
    assert (stamps(read(folder)), caplog.messages) == (expected, [])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("storage_identifier: mcap", "storage_identifier: ''"),
        lambda text: text.replace("version: 9", "version: 99"),
        lambda text: text.replace("bag.mcap", "bag/bag.mcap"),
        lambda text: text[: len(text) // 2] + "[",
        lambda text: "",
    ],
)
def test_wrong_metadata_costs_nothing(tmp_path, spoil, expected, caplog):
    metadata = write_bag(tmp_path / "bag", ROWS) / "metadata.yaml"
    assert spoil(metadata.read_text()) != metadata.read_text()
    metadata.write_text(spoil(metadata.read_text()))
    assert stamps(read(metadata)) == expected
    assert ("metadata.yaml is damaged" in caplog.text) == (not metadata.read_text().endswith("\n"))


def test_strays_beside_a_bag_are_not_read_twice(tmp_path, expected, caplog):
    folder = write_bag(tmp_path / "bag", ROWS)
    data = storage_file(folder).read_bytes()
    (folder / "recovered.mcap").write_bytes(data)
    (folder / "bag.mcap.zstd").write_bytes(zstandard.compress(data)[:500])
    (folder / "._bag.mcap").write_text("from a Mac")
    assert (stamps(read(folder)), caplog.messages) == (expected, [])


def test_a_listed_part_that_is_absent_is_named(tmp_path, expected, caplog):
    folder = split(tmp_path, "mcap")
    listing = "rosbag2_bagfile_information: {relative_file_paths: [run_0.mcap, run_1.mcap]}"
    (folder / "metadata.yaml").write_text(listing)
    (folder / "run_1.mcap").unlink()
    kept = stamps(read(folder))
    assert kept[0] == expected[0] and kept[-1] > 2 and len(kept) < len(expected)
    assert "lacks run_1.mcap" in caplog.text


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("packed", [False, True])
def test_a_cut_off_file_keeps_its_start_and_says_what_is_lost(tmp_path, storage, packed, caplog):
    rows = turning_robot(camera_delay=0.0, size=(160, 480))
    noise = np.random.default_rng(0).integers(0, 256, (len(rows), 160 * 480 * 3), np.uint8)
    for (_, topic, message), pixels in zip(rows, noise, strict=True):
        if topic == "/camera/image":
            message.data = pixels
    compression = (CompressionMode.FILE, CompressionFormat.ZSTD) if packed else None
    folder = write_bag(tmp_path / "bag", rows, storage, compression)
    whole, file = stamps(read(folder)), storage_file(folder)
    os.truncate(file, file.stat().st_size * 8 // 10)
    kept = stamps(read(folder))
    assert len(whole) > len(kept) >= len(whole) // 2 and kept == whole[: len(kept)]
    [warning] = caplog.messages
    assert warning.startswith(f"{file.name} is damaged or cut off") and "s are kept" in warning


@pytest.mark.parametrize("storage", STORAGES)
def test_a_ruined_part_costs_only_itself(tmp_path, storage, expected, caplog):
    folder = split(tmp_path, storage)
    next(folder.glob("run_1.*")).write_bytes(b"\0" * 5000)
    kept = stamps(read(folder))
    assert kept[0] == expected[0] and kept[-1] > 2
    assert ["Nothing of it could be kept" in message for message in caplog.messages] == [True]


def test_messages_in_a_killed_recorders_write_ahead_log_are_kept(tmp_path, expected):
    source = storage_file(write_bag(tmp_path / "bag", ROWS, "sqlite3"))
    with closing(sqlite3.connect(source, isolation_level=None)) as recorder:
        last = recorder.execute("SELECT * FROM messages WHERE id > 20").fetchall()
        recorder.execute("DELETE FROM messages WHERE id > 20")
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", last)
        killed = shutil.copytree(source.parent, tmp_path / "killed")
    before = {path: path.read_bytes() for path in killed.iterdir()}
    assert stamps(read(killed)) == expected
    assert {path: path.read_bytes() for path in killed.iterdir()} == before


def test_messages_logged_before_the_first_clock_message_keep_their_times(tmp_path, expected):
    rows = [(t if t > 1.5 else -EPOCH, topic, message) for t, topic, message in ROWS]
    with closing(Bag(write_bag(tmp_path / "bag", rows), RosSettings())) as bag:
        snapshots = list(bag.snapshots(2.0))
    assert stamps(snapshots) == expected
    assert bag.seconds == pytest.approx(3, abs=0.1)
    assert snapshots[-1].seconds < 4
