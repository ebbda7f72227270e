import shutil

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright

from embedstore import Store
from entitylink import Clustering
from helpers import item, marked, run, write_dump, write_lines
from kbindex import KnowledgeBase


@pytest.fixture
def page():
    """A real Chromium page. A script error, a dialog or a request to another host fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        opened, faults = playwright.chromium.launch(executable_path=chromium).new_page(), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("dialog", lambda dialog: faults.append(dialog.message))
        opened.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1", "file:", "blob:")) or faults.append(request.url)
            ),
        )
        yield opened
        assert faults == []


def test_the_page_by_keyboard_on_a_phone_in_the_dark(page, client):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(str(client.base_url))
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.type("Evil")
    expect(page.locator("#bearers")).to_contain_text("<img src=x onerror=alert(1)>")
    page.focus("#text")
    page.keyboard.insert_text("😀 We flew from Lisbon to Rome.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#marked button")).to_have_text(["Lisbon", "Rome"], timeout=60_000)
    expect(page.locator("#marked")).to_have_text("😀 We flew from Lisbon to Rome.")
    for _ in range(3):
        page.keyboard.press("Tab")
    for part in ("Q220", "It is well known."):
        expect(page.locator("#details")).to_contain_text(part)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_workbook_comes_back_with_ids(page, client, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Trips"], [], ["year", "town"], [2020, "Lisboa"], [2021, "Paris"], [2022, "Viennna"]):
        book.active.append(row)
    book.save(tmp_path / "trips.xlsx")
    page.goto(str(client.base_url))
    page.set_input_files("#file", tmp_path / "trips.xlsx")
    page.select_option("#column", label="town")
    with page.expect_download() as download:
        page.click("#download")
    lines = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert lines[1].startswith("2020,Lisboa,unambiguous,1,Q597") and lines[2].startswith("2021,Paris,ambiguous,3,,")
    assert lines[3].startswith("2022,Viennna,unknown,0,Q1741")


def test_the_report(page, tmp_path, words):
    kinds = {"red": "fruit </script><img src=x onerror=alert(1)>", "blue": "lake"}
    names = [(f"{topic}{n}", text) for topic, text in kinds.items() for n in range(12)]
    kb = KnowledgeBase.build(
        write_dump(tmp_path / "d.json", [item(n, name, (), text) for n, (name, text) in enumerate(names, 1)]),
        tmp_path / "kb",
    )
    Store.embed(
        write_lines(tmp_path / "c.jsonl", [marked(f"See <b>[{name}]</b>.") for name, _ in names]),
        tmp_path / "s",
        encoder=str(words),
    )
    Clustering.build(kb, tmp_path / "s")
    run("report", tmp_path / "report.html", "--store", tmp_path / "s")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#map circle")).to_have_count(24)
    page.fill("#search", "red11")
    page.locator("#list button:visible").click()
    expect(page.locator("#members")).to_contain_text("See <b>red11</b>.")
    assert all(
        page.locator(drawn).count() for drawn in ("#graph line", "#tree polyline", "#sizes rect", "#degrees rect")
    )
    before = page.get_attribute("#map", "viewBox")
    page.hover("#map")
    page.mouse.wheel(0, -100)
    expect(page.locator("#map")).not_to_have_attribute("viewBox", before)
