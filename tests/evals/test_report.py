import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.report import (
    CaseResult,
    Metric,
    Picture,
    Report,
    Shape,
    compare,
    load_report,
    print_report,
    write_report,
)

MARKUP = "</template></summary><script>document.title='ran'</script><img src=x> & <b>[red]mug"


def report_of(*scores, text=MARKUP):
    png = io.BytesIO()
    Image.new("RGB", (40, 30)).save(png, "PNG")
    square = Shape(role="object", points=[(0, 0), (1, 0), (1, 1)], label=text)
    return Report(
        kind="drive",
        title="Sample",
        about={"by": text},
        notes=[text],
        metrics=[Metric(name="Points", value=sum(scores) / len(scores), group=text)],
        plans={text: [square]},
        cases=[
            CaseResult(
                id=f"case-{number}",
                title=text,
                status="pass" if score else "fail",
                score=score,
                message=text,
                facts={"rationale": text},
                texts={"prompt": text},
                log=[{"tool": "commit_count", "args": {"rationale": text}}],
                pictures=[Picture(caption=text, data=png.getvalue())],
                plan=text,
                marks=[square],
            )
            for number, score in enumerate(scores)
        ],
    )


def test_json_reads_back_and_junit_parses_whatever_the_text(capsys):
    report = report_of(1, 0, text=MARKUP + "\x00\x1b[2J\ud800")
    write_report(report, Path("out"))
    assert load_report(Path("out"), "drive").model_dump() == report.model_dump()
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase/failure").text.startswith(MARKUP)
    assert "<script>document" not in Path("out/report.html").read_text()
    print_report(report)
    printed = capsys.readouterr().out
    assert (MARKUP in printed, "\x1b" in printed) == (True, False)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"version": 1, "kind": "score", "title": ""}, "not eval drive"),
        ([], "is not the report.json"),
    ],
)
def test_an_unfit_baseline_is_refused(stored, cause):
    Path("old.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=cause):
        load_report(Path("old.json"), "drive")


def test_a_comparison_tells_a_gain_from_chance():
    before = report_of(*[0] * 9, 1)
    assert "a gain" in compare(report_of(*[1] * 10), before).sentence()
    assert "within chance" in compare(report_of(1, 1, *[0] * 8), before).sentence()
    assert "9 more are in only one" in compare(report_of(0), before).sentence()


@pytest.mark.browser
def test_the_page_in_chromium(browser, tmp_path):
    def find(selector):
        return [e for e in browser.find_elements("css selector", selector) if e.is_displayed()]

    def shown():
        return [element.text for element in find(".case code")]

    page = write_report(report_of(1, 0, 0, 1), Path("out"), report_of(1, 1, 0, 1))
    browser.get(page.rename(tmp_path / "alone.html").as_uri())
    assert "0 did better and 1 worse" in find("#comparison")[0].text
    assert find("#summary .worse")[0].text == "-0.25"
    assert len(shown()) == 4
    find("#failures")[0].click()
    assert shown() == ["case-1", "case-2"]
    find("#search")[0].send_keys("CASE-2")
    assert shown() == ["case-2"]

    find("summary")[0].click()
    browser.implicitly_wait(10)
    assert find(".title")[0].text == find("dd")[0].text == find("pre")[0].text == MARKUP
    assert "commit_count" in find(".log")[0].text
    assert find("figure svg")[0].size["height"] > 100
    assert [image.get_property("naturalWidth") for image in find("img")] == [40]
    find("#changed")[0].click()
    assert find("#shown")[0].text == "0"
    assert browser.title == "Sample"
    assert browser.get_log("browser") == []
