"""A run's page: what it holds, and what it does in a browser."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.replay.make_fixture import QUESTION
from tests.replay.test_runs import edit
from xiao_hei_vln.evals.replay import page_data

MARKUP = '</script><img src="x" onerror="document.title=1"> {{ 7*7 }} & \ud800'


@pytest.fixture
def page(cli, tmp_path):
    def make(run):
        status, out, err = cli("replay", run, "--out", "page.html")
        assert (status, out) == (0, "Page: page.html\n"), err
        return tmp_path / "page.html"

    return make


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])


def test_an_unfinished_run_has_a_page(old_run, page, rows):
    shown = page(old_run)
    data, ticks = data_of(shown), rows(old_run / "ticks.jsonl")
    assert QUESTION in shown.read_text() and "did not finish" in shown.read_text()
    assert [tick["t"] for tick in data["ticks"]] == [tick["seconds"] for tick in ticks]
    decision = rows(old_run / "decisions.jsonl")[-1]
    assert data["decisions"][-1]["rationale"] == decision["note"]["rationale"]
    assert decision["receipt"]["user"] in data["prompts"][-1]["prompt"]
    assert len(data["sent"][-1]["uris"]) == len(decision["images"]) > 0
    assert data["looks"][0]["uri"].startswith("data:image/jpeg") and data["floors"]
    assert data["thinned"] == []


@pytest.mark.parametrize(
    ("plain", "shares"),
    [
        (True, [[0.75, 0.1, 0.9, 0.2]]),
        (False, [[0.9375, 0.25, 1.0, 0.5], [0.0, 0.25, 0.125, 0.5]]),
    ],
)
def test_boxes_are_in_a_plain_frames_own_pixels_and_wrap_on_a_panorama(
    old_run, page, plain, shares
):
    Image.new("RGB", (2400, 1600) if plain else (960, 320)).save(old_run / "media/look-0000000.jpg")
    box = {"label": "tv", "score": 0.5, "bbox_xyxy": [1800, 160, 2160, 320]}
    edit(old_run / "looks.jsonl", lambda row: row.update(detections=[box], plain=plain))
    assert [box["xyxy"] for box in data_of(page(old_run))["looks"][0]["boxes"]] == shares


def test_damage_is_named_and_left_out(old_run, page, caplog):
    for path in old_run.glob("media/*"):
        path.write_bytes(path.read_bytes()[:700])
    first = json.loads((old_run / "ticks.jsonl").read_text().splitlines()[0])
    first["objects"][0]["center"][0] = float("nan")
    with (old_run / "ticks.jsonl").open("a") as file:
        file.write(json.dumps(first) + "\n")
    shown = page(old_run)
    look = data_of(shown)["looks"][0]
    assert look["uri"] is None and look["boxes"]
    assert "NaN," not in shown.read_text()
    assert "look-0000000.jpg is damaged" in caplog.text and "lines left out: 1" in caplog.text


def test_a_long_run_is_thinned_evenly_to_the_limit(old_run, page, rows, monkeypatch):
    assert sum(page_data.MOST_BYTES.values()) < 15_500_000
    monkeypatch.setitem(page_data.MOST_BYTES, "looks", 200_000)
    before, look = page(old_run).stat().st_size, rows(old_run / "looks.jsonl")[0]
    lines = [json.dumps(look | {"seconds": t}) + "\n" for t in range(200)]
    (old_run / "looks.jsonl").write_text("".join(lines))
    shown = page(old_run)
    data = data_of(shown)
    times = [look["t"] for look in data["looks"]]
    assert shown.stat().st_size < before + 200_000 and data["thinned"] == ["looks"]
    assert (times[0], times[-1]) == (0, 199) and np.diff(times).max() <= 2.5 * 200 / len(times)


def test_a_users_file_is_set_aside_and_our_page_replaced(old_run, page, tmp_path):
    (tmp_path / "page.html").write_text("mine")
    page(old_run)
    page(old_run)
    assert [path.read_text() for path in tmp_path.glob("earlier/2*/*")] == ["mine"]


def visible(browser, selector):
    return [e for e in browser.find_elements("css selector", selector) if e.is_displayed()]


def slide(browser, seconds):
    script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
    browser.execute_script(script, visible(browser, "#time")[0], seconds)


@pytest.mark.browser
def test_the_slider_moves_through_an_episode(browser, cli, tmp_path, rows):
    from selenium.webdriver.support.wait import WebDriverWait

    assert cli("ask", QUESTION, "--faults", "robot", "--out", "run")[0] == 0
    decisions, ticks = (rows(tmp_path / f"run/{name}.jsonl") for name in ("decisions", "ticks"))
    last_objects = [tick["objects"] for tick in ticks if "objects" in tick][-1]
    looks = rows(tmp_path / "run/looks.jsonl")
    (tmp_path / "run/run.html").rename(tmp_path / "alone.html")
    shutil.rmtree(tmp_path / "run")
    browser.get((tmp_path / "alone.html").as_uri())

    def track_length():
        return len(browser.find_element("css selector", "#map .track").get_attribute("points"))

    assert "True answer: 2" in visible(browser, "#truth")[0].text
    assert visible(browser, "#rationale")[0].text == decisions[-1]["note"]["rationale"]
    doubted = [it for it in last_objects if it["confidence"] < 0.5 and not it["chosen"]]
    assert len(visible(browser, "#map .doubted")) == len(doubted) > 0
    assert len(visible(browser, "#map .true")) == 2
    whole_track = track_length()

    slide(browser, looks[0]["seconds"])
    assert track_length() < whole_track and not visible(browser, "#map .true")
    (picture,), box = visible(browser, "#frame img"), visible(browser, ".box")[0]
    share = (box.rect["x"] - picture.rect["x"]) / picture.rect["width"]
    assert share == pytest.approx(looks[0]["detections"][0]["bbox_xyxy"][0] / 1920, abs=0.005)
    assert picture.get_property("naturalWidth") > 0

    visible(browser, "#decisions button")[0].click()
    visible(browser, "#next")[0].click()
    assert visible(browser, "#rationale")[0].text == decisions[1]["note"]["rationale"]
    slide(browser, ticks[-1]["seconds"] - 1)
    visible(browser, "#play")[0].click()
    WebDriverWait(browser, 20).until(lambda _: visible(browser, "#map .true"))
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


@pytest.mark.browser
def test_text_stays_text_and_a_bare_run_opens(browser, old_run, page):
    def spoil(row):
        row["note"].update(rationale=MARKUP, result=MARKUP)
        if row["receipt"]:
            row["receipt"]["user"] = MARKUP

    edit(old_run / "decisions.jsonl", spoil)
    edit(old_run / "looks.jsonl", lambda row: row["detections"][0].update(label="<i>tv</i>"))
    session = json.loads((old_run / "session.json").read_text())
    (old_run / "session.json").write_text(json.dumps(session | {"question": MARKUP}))
    browser.get(page(old_run).as_uri())
    visible(browser, "summary")[0].click()
    for selector in ("h1", "#rationale", "pre"):
        holds = "return document.querySelector(arguments[0]).textContent.includes(arguments[1])"
        assert browser.execute_script(holds, selector, MARKUP[:-2])
    assert visible(browser, ".box")[0].text.startswith("<i>tv</i>")
    assert all(image.get_property("naturalWidth") for image in visible(browser, "img"))
    assert visible(browser, "#decision img") and browser.title.startswith("</script>")

    for path in old_run.glob("*.jsonl"):
        path.unlink()
    browser.get(page(old_run).as_uri())
    assert visible(browser, "#clock")[0].text == "0.0 s"
    assert browser.get_log("browser") == []
