"""idperf flamegraph, in a real browser."""

import re
from typing import Iterator
from xml.etree import ElementTree

import pytest

from browser import Browser
from harness import Sandbox, wait_until

MARKUP = "<img src=x>"


@pytest.fixture
def browser(box: Sandbox) -> Iterator[Browser]:
    chromium = Browser(box)
    yield chromium
    assert chromium.complaints() == []


def record_two_paths(box: Sandbox, *words: str) -> None:
    box.compile("app", "two_paths.c")
    box.record("-g", *(words or ["./app"]))


def draw(box: Sandbox, browser: Browser, *words: str) -> None:
    box.idperf("flamegraph", *words)
    browser.open(box / "flamegraph.html")


def centre_of(browser: Browser, name: str) -> tuple[float, float]:
    """Where the widest box with this name is on the screen."""
    x, y = browser.evaluate(f"""(() => {{
        const box = graph.rows.flat().filter(box => box.frame.label.name === {name!r}).sort((a, b) => b.width - a.width)[0];
        const canvas = graph.canvas.getBoundingClientRect();
        return [canvas.x + box.x + box.width / 2, canvas.y + graph.rowTop(box.frame.depth) - graph.pane.scrollTop + 8] }})()""")
    return x, y


def drawn_names(browser: Browser) -> list[str]:
    return list(browser.evaluate("graph.rows.flat().map(box => box.frame.label.name)"))


def total_share(box: Sandbox, function: str) -> str:
    report = box.idperf("report", "--stdio", "-g", "none", "-s", "sym").stdout
    return str(re.findall(rf"^ +([0-9.]+%) +[0-9.]+% +\[\.\] {function}\b", report, re.MULTILINE)[0])


def assert_box_has_share(box: Sandbox, function: str, shown: float) -> None:
    """A sample in a function's prologue lacks its caller, and so falls in a sliver beside the function's box."""
    assert shown == pytest.approx(float(total_share(box, function)[:-1]), abs=2)


def first_percentage(text: str) -> float:
    return float(re.findall(r"([0-9.]+)%", text)[0])


def test_hover_zoom_and_search_agree_with_report(box: Sandbox, browser: Browser) -> None:
    record_two_paths(box)
    draw(box, browser)

    browser.move(*centre_of(browser, "heavy"))
    tooltip = browser.text("#tooltip")
    assert_box_has_share(box, "heavy", first_percentage(tooltip))
    for expected in "samples", str(box / "app"), box.build_id("app"), "two_paths.c:":
        assert expected in tooltip
    browser.move(*centre_of(browser, "step"))
    assert "inlined" in browser.text("#tooltip")

    browser.click(*centre_of(browser, "light"))
    assert browser.text("#selection").startswith("light |")
    assert_box_has_share(box, "light", first_percentage(browser.text("#selection")))
    assert "heavy" not in drawn_names(browser)
    browser.click_on("#reset")
    assert "heavy" in drawn_names(browser)

    browser.press("/", *"^bur.$")
    assert browser.text("#matched") == f"{total_share(box, 'burn')} matched"
    assert browser.text("#functions").split()[0] == "burn"


def test_keyboard_inversion_sorting_and_theme(box: Sandbox, browser: Browser) -> None:
    record_two_paths(box)
    draw(box, browser)
    assert browser.text("#functions").split()[0] == "step"

    browser.press("i", "ArrowDown", "ArrowDown", "ArrowDown")
    assert browser.text("#selection").startswith("heavy |")
    browser.press("Enter")
    assert "light" not in drawn_names(browser)
    browser.press("Escape")
    assert "light" in drawn_names(browser)

    browser.click_on("#columns th:first-child button")
    names = browser.evaluate("[...document.querySelectorAll('#functions td:first-child')].map(cell => cell.innerText)")
    assert len(names) > 4 and names == sorted(names)

    background = "getComputedStyle(document.body).backgroundColor"
    light = browser.evaluate(background)
    browser.click_on("#theme")
    assert browser.evaluate(background) != light


def test_long_names_stay_readable_and_the_graph_fits(box: Sandbox, browser: Browser) -> None:
    name = "long" * 60
    box.spinner("app", name)
    box.record("-g", "./app")
    browser.call("Emulation.setDeviceMetricsOverride", width=900, height=300, deviceScaleFactor=1, mobile=False)
    draw(box, browser)
    assert browser.evaluate("""{ const button = document.querySelector("#functions button");
        button.getBoundingClientRect().right <= button.parentNode.getBoundingClientRect().right }""")
    wait_until(lambda: browser.evaluate("graph.rows[0][0].width + 2 * PADDING === graph.pane.clientWidth"), "the graph fits")
    for whole, shown in (("v8::internal::Heap::Sweep(int, char (*)(int))", "…l::Heap::Sweep"),
                         ("ns::run::<fn() -> u8>", "ns::run"), ("a_plain_c_function", "a_plain_c_func…")):
        assert browser.evaluate(f"shortened({{name: {whole!r}}}, 15)") == shown


def test_choice_of_event_and_process(box: Sandbox, browser: Browser) -> None:
    record_two_paths(box, "-e", "page-faults/period=1/", "sh", "-c", "./app first; ./app second")
    draw(box, browser)

    def choose(select: str, text: str) -> None:
        browser.evaluate(f"""{{ const select = document.getElementById({select!r});
            select.value = [...select.options].find(option => option.text.startsWith({text!r})).value;
            select.dispatchEvent(new Event("change")) }}""")

    assert {"first", "second"} <= set(drawn_names(browser))
    choose("process", "second")
    assert "first" not in drawn_names(browser) and "heavy" in drawn_names(browser)
    choose("event", "page-faults")
    assert "page-faults" in browser.text("#selection") and "heavy" not in drawn_names(browser)


def test_names_stay_text_and_missing_ones_are_explained(box: Sandbox, browser: Browser) -> None:
    box.compile(MARKUP, "two_paths.c")
    box.record("-g", "-N", f"./{MARKUP}", "</script><b>")
    (box / MARKUP).unlink()
    draw(box, browser, "--title", MARKUP)
    assert browser.evaluate("document.querySelectorAll('img, b').length") == 0
    assert browser.text("#title") == MARKUP
    assert {"</script><b>", f"[{MARKUP}]"} <= set(drawn_names(browser))
    assert re.search(rf"No names for \d\d\.\d\d% of samples in '.*/{MARKUP}': \w+", browser.text("#notes"))

    box.idperf("flamegraph", "-o", "graph.SVG")
    texts = [text.text for text in ElementTree.parse(box / "graph.SVG").iterfind(".//{*}text")]
    assert "</script><b>" in texts


def test_diff_matches_functions_across_builds(box: Sandbox, browser: Browser) -> None:
    record_two_paths(box)
    box.compile("app", "two_paths.c", "-DHEAVY_ROUNDS=1")
    box.record("-g", "./app")
    draw(box, browser, "--diff", "perf.data.old")
    browser.move(*centre_of(browser, "heavy"))
    assert -35 < float(re.findall(r"\(([-+0-9.]+)%\)", browser.text("#tooltip"))[0]) < -15

    box.idperf("flamegraph", "--diff", "perf.data.old", "-o", "graph.svg")
    narrowest_first = sorted(ElementTree.parse(box / "graph.svg").iterfind("{*}g"), key=lambda group: float(group[1].attrib["width"]))
    classes = {group[0].text.split()[0]: group[1].get("class") for group in narrowest_first if group[0].text}
    assert (classes["heavy"], classes["light"]) == ("shrank", "grew")


def test_svg_widths_are_the_reports_shares(box: Sandbox) -> None:
    record_two_paths(box)
    box.idperf("flamegraph", "-o", "graph.svg")
    boxes = [(group[0].text.split()[0], float(group[1].attrib["width"]))
             for group in ElementTree.parse(box / "graph.svg").iterfind("{*}g") if group[0].text]
    heavy, whole = (sum(width for name, width in boxes if name == wanted) for wanted in ("heavy", "all"))
    assert 100 * heavy / whole == pytest.approx(float(total_share(box, "heavy")[:-1]), abs=0.1)


def test_a_failure_leaves_earlier_files_alone(box: Sandbox) -> None:
    record_two_paths(box)
    recording = (box / "perf.data").read_bytes()
    assert "it is a recording" in box.idperf("flamegraph", "-o", "perf.data", status=129).stderr
    assert (box / "perf.data").read_bytes() == recording

    (box / "flamegraph.html").write_text("earlier")
    assert "no samples of 'cycles', only of cpu-clock" in box.idperf("flamegraph", "-e", "cycles", status=1).stderr
    assert "passes the filters" in box.idperf("flamegraph", "--comms", "absent", status=1).stderr
    assert (box / "flamegraph.html").read_text() == "earlier"


def test_a_page_is_not_written_under_the_name_of_a_picture(box: Sandbox) -> None:
    assert ".html and .svg" in box.idperf("flamegraph", "-o", "graph.PNG", status=129).stderr
