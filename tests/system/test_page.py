"""The live page and both reports, in the Chromium that is on PATH."""

import csv
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import Browser, Error, Page, expect, sync_playwright

from client import Json
from daemon import Daemon, priorwatch, replay
from deployment import Deployment
from places import BINARY, ROOT
from ports import free_port
from streams import EPOCH, MINUTE, draw, reference, rows, write_lines
from waiting import PATIENCE, until

# Each would add an element or end the data early, if it were ever taken for markup.
ODD_CLASSES = ["</script><b id=stray>ok", '<img id=stray src=x> & "late" #1/2']
ODD_SEGMENTS = ["<!--script--><!--<script>", "</select><i id=stray>a=b&c+d%20 é"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails the test on any error in the console, and on any request beyond the document's own server."""
    page = browser.new_page(timezone_id="UTC", viewport={"width": 1200, "height": 900})
    problems: list[str] = []

    def on_console(message: Any) -> None:
        # Chromium itself logs each request to a daemon that is not listening.
        if message.type == "error" and "net::ERR_" not in message.text:
            problems.append(message.text)

    def on_request(request: Any) -> None:
        here = urlsplit(page.url)
        if not (request.is_navigation_request() or request.url.startswith(("data:", f"http://{here.netloc}/api/"))):
            problems.append(f"requested {request.url}")

    page.on("console", on_console)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", on_request)
    yield page
    page.close()
    assert not problems


@pytest.fixture
def demo() -> Iterator[str]:
    address = f"127.0.0.1:{free_port()}"
    process = subprocess.Popen([BINARY, "demo", "--listen", address, "--for", "60s"], stdout=subprocess.DEVNULL)
    yield f"http://{address}/"
    process.terminate()
    process.wait(PATIENCE)


def visit(page: Page, url: str) -> None:
    """Opens a page whose server may not be listening yet."""

    def answers() -> bool:
        try:
            return page.request.get(url).ok
        except Error:
            return False

    until(answers, f"{url} to answer")
    page.goto(url)


def options(page: Page, picker: str) -> list[str]:
    return list(page.locator(f"#{picker} option").evaluate_all("options => options.map(option => option.value)"))


def figure(page: Page) -> float:
    return float(page.locator("#figure").inner_text().removesuffix("%")) / 100


def picture(page: Page, chart: str) -> str:
    return str(page.locator(f"#{chart} canvas").evaluate("canvas => canvas.toDataURL()"))


def await_ink(page: Page, chart: str, colour: str) -> None:
    """Waits until the chart has pixels in this colour of the style sheet."""
    script = """(canvas, name) => {
        const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`).trim();
        const wanted = [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.some((alpha, at) => at % 4 === 3 && alpha > 120
            && wanted.every((value, channel) => Math.abs(data[at - 3 + channel] - value) < 4));
    }"""
    until(lambda: page.locator(f"#{chart} canvas").evaluate(script, colour), f"{colour} in #{chart}", 30)


def await_narrow_fit(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    until(lambda: page.evaluate("document.documentElement.scrollWidth") <= 360, "the page to fit a phone", 30)


def minutes(shares: list[float], events: int = 500) -> list[Json]:
    """One minute of events for each share of the class `late`."""
    return [
        event
        for at, share in enumerate(shares)
        for event in draw(events, (1 - share, share), start=EPOCH + at * MINUTE)
    ]


def open_replay(page: Page, folder: Path, events: list[Json], *arguments: str | Path) -> list[Json]:
    """Opens the report of a replay, and returns the records of the same run."""
    report = folder / "report.html"
    records = replay(write_lines(folder / "events.jsonl", events), *arguments, "--report", report)
    page.goto(report.as_uri())
    expect(page.locator("#status")).to_have_text("Replay report")
    return records


@pytest.fixture(scope="module")
def odd_reference(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path, source = tmp_path_factory.mktemp("odd") / "reference.csv", rows("flights_stream", "reference")
    with path.open("w", newline="") as sink:
        writer = csv.writer(sink)
        writer.writerow([*(f"p_{name}" for name in ODD_CLASSES), "label"])
        writer.writerows([*scores, ODD_CLASSES[label]] for scores, label in zip(source.scores.tolist(), source.labels))
    return path


def with_odd_segments(events: list[Json]) -> list[Json]:
    return [event | {"region": ODD_SEGMENTS[event["region"] == "eu"]} for event in events]


def check_odd_names(page: Page) -> None:
    expect(page.locator("#segment option")).to_have_count(3)
    assert options(page, "class") == ODD_CLASSES
    for name, value in zip(ODD_CLASSES, ODD_SEGMENTS, strict=True):
        page.select_option("#class", value=name)
        page.select_option("#segment", value=f"region={value}")
        expect(page.locator("#subject")).to_have_text(f"Share of {name} in region={value}")
        expect(page.locator("#current")).to_be_visible()
    page.reload()
    expect(page.locator("#subject")).to_have_text(f"Share of {ODD_CLASSES[1]} in region={ODD_SEGMENTS[1]}")
    expect(page.locator("#stray")).to_have_count(0)


def test_the_demo_updates_and_its_pickers_work(page: Page, demo: str) -> None:
    visit(page, demo)
    expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("#facts")).to_contain_text(re.compile(r"Truth\d"))
    expect(page.locator("#period")).not_to_have_text(page.locator("#period").inner_text())
    for colour in ("trend", "cc", "truth"):
        await_ink(page, "chart", colour)

    (monitor,) = page.request.get(f"{demo}api/monitors").json()
    expect(page.locator("#class")).to_have_value(monitor["positive"])
    other = next(name for name in monitor["classes"] if name != monitor["positive"])
    page.select_option("#class", value=other)
    expect(page.locator("#subject")).to_have_text(f"Share of {other}")
    page.select_option("#window", value=monitor["windows"][-1])
    page.reload()
    expect(page.locator("#class")).to_have_value(other)
    expect(page.locator("#window")).to_have_value(monitor["windows"][-1])
    await_narrow_fit(page)


def test_a_replay_report_shows_the_records_and_the_shift(page: Page, tmp_path: Path) -> None:
    events = minutes([0.2] * 30 + [0.6] * 15 + [0.2] * 30)
    settings = ("--window", "1m", "--window", "5m", "--segment", "region", "--baseline", "reference")
    records = open_replay(page, tmp_path, events, "--reference", reference(), *settings)

    def check(window: str, segment: Json, name: str) -> None:
        series = [record for record in records if (record["window"], record["segment"]) == (window, segment)]
        expect(page.locator("#extent")).to_have_text(f"{len(series)} windows")
        assert figure(page) == pytest.approx(series[-1]["prevalence"][name], abs=0.00051)

    check("1m", {}, "late")
    expect(page.locator("#legend").get_by_text("Truth")).to_be_hidden()
    expect(page.locator("#shift-list")).to_contain_text(re.compile("late rose from|on_time fell from"))
    for colour in ("trend", "cc", "alert"):
        await_ink(page, "chart", colour)

    page.select_option("#window", "5m")
    page.select_option("#class", "on_time")
    page.select_option("#segment", "region=eu")
    expect(page.locator("#subject")).to_have_text("Share of on_time in region=eu")
    check("5m", {"region": "eu"}, "on_time")
    assert parse_qs(urlsplit(page.url).fragment)["segment"] == ["region=eu"]
    page.go_back()
    expect(page.locator("#segment")).to_have_value("all")

    page.emulate_media(color_scheme="dark")
    await_ink(page, "chart", "trend")
    await_narrow_fit(page)


def test_the_chart_shows_gaps_and_zooms(page: Page, tmp_path: Path) -> None:
    events = [event for event in minutes([0.2] * 12, 100) if not 4 <= (event["ts"] - EPOCH) // MINUTE < 8]
    open_replay(page, tmp_path, events, "--reference", reference(), "--window", "1m")
    await_ink(page, "chart", "trend")
    area, tip = page.locator("#chart .u-over"), page.locator("#chart .tip")
    width = area.evaluate("area => area.clientWidth")
    area.hover(position={"x": 10, "y": 50})
    expect(tip).to_contain_text("1 Jan 2024, 00:00:00 to 00:01:00")
    area.hover(position={"x": width / 2, "y": 50})
    expect(tip).to_be_hidden()

    page.mouse.down()
    area.hover(position={"x": width - 5, "y": 50})
    page.mouse.up()
    area.hover(position={"x": width / 2, "y": 50})
    expect(tip).to_contain_text("00:08:00 to 00:09:00")
    page.get_by_role("button", name="Show all").click()
    area.hover(position={"x": 10, "y": 50})
    expect(tip).to_contain_text("00:00:00 to 00:01:00")


def test_a_report_without_times_lists_the_classes_and_explains_flags(page: Page, tmp_path: Path) -> None:
    events = [{"scores": event["scores"]} for event in draw(5)]
    (record,) = open_replay(page, tmp_path, events, "--reference", reference())
    assert figure(page) == pytest.approx(record["prevalence"]["late"], abs=0.00051)
    expect(page.locator("#class-rows tr")).to_have_count(2)
    expect(page.locator("#history")).to_be_hidden()
    expect(page.locator("#flags")).to_contain_text("Few events. This window is too small")


def test_every_flag_has_plain_words() -> None:
    flags = re.search(r"Flag \{(.*?)\}", (ROOT / "src/model/record.rs").read_text(), re.DOTALL)
    names = re.findall(r'"(\w+)"', flags[1] if flags else "")
    script = (ROOT / "assets/page/monitor/flags.js").read_text()
    assert names
    assert not [name for name in names if f'["{name}", [' not in script]


def test_the_evaluation_report(page: Page, tmp_path: Path) -> None:
    report = tmp_path / "report.html"
    priorwatch("evaluate", "--reference", reference(), "--size", "200", "--report", report)
    page.goto(report.as_uri())
    expect(page.locator("#conclusion p").first).not_to_be_empty()
    expect(page.locator("#methods tr")).to_have_count(6)
    expect(page.locator("#methods .chosen")).to_contain_text(re.compile(r"^auto.*\d\s%$"))
    for chart in ("diagonal", "error", "reliability"):
        await_ink(page, chart, "cc")
    page.select_option("#method", "sld")
    await_ink(page, "diagonal", "sld")
    before = picture(page, "diagonal")
    page.select_option("#class", "on_time")
    until(lambda: picture(page, "diagonal") != before, "the other class to be drawn", 30)
    await_narrow_fit(page)


def test_names_stay_text_in_reports(page: Page, tmp_path: Path, odd_reference: Path) -> None:
    events = with_odd_segments(minutes([0.2] * 5 + [0.7] * 15))
    settings = ("--window", "1m", "--segment", "region", "--baseline", "reference")
    open_replay(page, tmp_path, events, "--reference", odd_reference, *settings)
    expect(page.locator("#alert")).to_contain_text(re.compile("|".join(map(re.escape, ODD_CLASSES))))
    check_odd_names(page)

    report = tmp_path / "evaluation.html"
    priorwatch("evaluate", "--reference", odd_reference, "--size", "100", "--report", report)
    page.goto(report.as_uri())
    expect(page.locator("#class option")).to_have_text(ODD_CLASSES)
    expect(page.locator("#stray")).to_have_count(0)


def test_names_stay_text_on_the_live_page(page: Page, deployment: Deployment, odd_reference: Path) -> None:
    deployment.monitor(reference=odd_reference, segments=["region"])
    page.goto(deployment.start().ready().url)
    expect(page.locator("#empty")).to_contain_text("No windows yet")
    deployment.send(with_odd_segments(minutes([0.2] * 3)))
    check_odd_names(page)


def series(daemon: Daemon, **changes: str) -> tuple[int, Json]:
    query = {"monitor": "m", "window": "1m", "segment": "all", "class": "late"} | changes
    status, body = daemon.get(f"/api/series?{urlencode(query)}")
    return status, json.loads(body)


def test_history_outlasts_a_restart_and_is_on_every_instance(page: Page, deployment: Deployment) -> None:
    deployment.monitor(segments=["region"], baseline="reference")
    deployment.send(minutes([0.2] * 5 + [0.7] * 15))
    first = deployment.start().ready()
    deployment.await_events(20 * 500)
    records = {record["end"]: record for record in deployment.published() if not record["segment"]}
    expected = [records[end]["prevalence"]["late"] for end in sorted(records)]

    def check(daemon: Daemon) -> None:
        expect(page.locator("#status")).to_have_text("Live")
        expect(page.locator("#extent")).to_have_text("20 windows")
        expect(page.locator("#segment option")).to_have_text(["Whole stream", "region=eu", "region=us"])
        expect(page.locator("#alert")).to_contain_text(re.compile("late rose from|on_time fell from"))
        assert series(daemon)[1]["prevalence"] == pytest.approx(expected, abs=1e-6)

    page.goto(first.url)
    check(first)
    for unknown in ("monitor", "window", "class"):
        status, body = series(first, **{unknown: "nonesuch"})
        assert (status, list(body)) == (404, ["error"])
    assert series(first, segment="region=nowhere")[1]["end"] == []

    first.stop()
    expect(page.locator("#status")).to_have_text("Disconnected")
    expect(page.locator("#problem")).to_contain_text("may be out of date")
    expect(page.locator("#figure")).to_be_visible()

    # On the same port, so that the open page has to recover by itself.
    deployment.start({"PRIORWATCH__HTTP__LISTEN": first.address})
    check(first)
    expect(page.locator("#problem")).to_be_hidden()

    second = deployment.start().ready()
    page.goto(second.url)
    check(second)
