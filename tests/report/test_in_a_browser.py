"""The pages as a reader meets them: with a mouse on a desktop, and with a finger on a phone."""

import itertools

import pytest

from backtest.report import plots
from backtest.report.blocks import Chart, ChartChoice, Page, PageSection, PageTable
from backtest.report.formats import percent, text
from backtest.report.pages import as_html
from backtest.report.plots import Axis

PHONE = {"width": 390, "height": 800}
DESKTOPS = [{"width": 800, "height": 800}, {"width": 1280, "height": 800}]
RANGES = "chart => [chart._fullLayout.xaxis.range, chart._fullLayout.yaxis.range]"
BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"
TABLES = """all => all.map(table => {
    const box = table.querySelector('.scroll');
    return {
        title: table.querySelector('h3').textContent,
        clipped: box.scrollWidth > box.clientWidth,
        says_so: table.querySelector('.more').checkVisibility(),
    };
})"""
LONG_NAMES = [f"expected-return, model.kind=lightgbm, selection.share=0.{at}" for at in range(9)]
COLUMNS = [f"months_since_delinquency_{at}" for at in range(25)]


def crowded_page():
    """Points in one place, many correlations, and tables with long words or many columns."""
    rate = Axis("IRR", "percent")
    unnamed = Axis("", "category")
    dots = plots.dots(LONG_NAMES, [0.1] * 9, [0.05] * 9, rate, rate)
    heatmap = plots.heatmap(COLUMNS, COLUMNS, [[0.5] * 25] * 25, unnamed, unnamed, Axis("r"))
    options = {
        name: plots.bars([name], {"IRR": [0.05]}, unnamed, rate, intervals={"IRR": [(0, 0.1)]})
        for name in ("grade", "<b>term</b>")
    }
    words = [[LONG_NAMES[0], "x" * 200, " ".join(LONG_NAMES)]]
    blocks = [
        ChartChoice("Returns by", options),
        Chart("Dots", dots),
        Chart("Correlation", heatmap),
        PageTable("Long words", ["Name", "Path", "Filter"], words, [text] * 3),
        PageTable("Many columns", COLUMNS[:12], [[0.1] * 12], [percent] * 12, folded=True),
    ]
    return Page("Crowded", "", [], [], [], [], [PageSection("All", blocks)])


@pytest.fixture(scope="module")
def tabs(browser, pages, tmp_path_factory):
    """Each page, opened once, on a screen that takes both touches and a mouse."""
    crowded = tmp_path_factory.mktemp("browser") / "crowded.html"
    crowded.write_bytes(as_html(crowded_page()))
    paths = {page.parent.name: page for page in pages} | {"crowded": crowded}
    context = browser.new_context(viewport=PHONE, has_touch=True)
    context.set_default_timeout(20_000)
    trouble = []
    context.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("dialog", lambda dialog: trouble.append(dialog.message))
    context.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url),
    )
    tabs = {name: context.new_page() for name in paths}
    for name, tab in tabs.items():
        tab.goto(paths[name].as_uri())
    yield tabs
    assert trouble == []


@pytest.fixture(params=["run", "many", "inspect"])
def tab(request, tabs):
    return tabs[request.param]


def resize(tab, size):
    """Charts follow the window after a pause."""
    tab.bring_to_front()
    tab.set_viewport_size(size)
    tab.wait_for_function(
        """() => [...document.querySelectorAll('.chart')].every(
            chart => Math.abs(chart._fullLayout.width - chart.clientWidth) <= 1)"""
    )


def first_chart(tab):
    """The first figure, and the corners of a box in the middle of its plot."""
    figure = tab.locator("figure").first
    figure.evaluate("figure => figure.scrollIntoView({block: 'center'})")
    plot = figure.locator(".nsewdrag").bounding_box()
    corners = [
        {"x": plot["x"] + part * plot["width"], "y": plot["y"] + part * plot["height"]}
        for part in (0.2, 0.8)
    ]
    return figure, *corners


def ranges(figure):
    return figure.locator(".chart").evaluate(RANGES)


def swipe(tab, start, end):
    """Touches as the screen reports them, so the browser itself decides whether to scroll."""
    screen = tab.context.new_cdp_session(tab)
    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [start]})
    for part in (0.25, 0.5, 0.75, 1):
        point = {axis: start[axis] + part * (end[axis] - start[axis]) for axis in "xy"}
        screen.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [point]})
    tab.wait_for_timeout(150)  # a finger that rests before it lifts does not fling the page
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def overlap(one, other):
    across = one["left"] < other["right"] and other["left"] < one["right"]
    return across and one["top"] < other["bottom"] and other["top"] < one["bottom"]


def test_every_chart_is_drawn_offline_within_a_phones_width(tabs):
    for name, tab in tabs.items():
        resize(tab, PHONE)
        marks = tab.eval_on_selector_all(
            ".chart",
            "all => all.map(c => c.querySelectorAll('.point, .js-line, .hm image').length)",
        )
        assert len(marks) >= 3 and all(marks), name
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], name
        assert not tab.query_selector(".chart a")


def test_a_finger_scrolls_the_page_from_a_chart_and_zooms_when_asked(tab):
    resize(tab, PHONE)
    figure, top, bottom = first_chart(tab)
    whole = ranges(figure)
    before = tab.evaluate("scrollY")
    swipe(tab, bottom, {"x": bottom["x"], "y": bottom["y"] - 150})
    tab.wait_for_function("before => scrollY > before + 50", arg=before)
    assert ranges(figure) == whole

    figure.locator(".zoom").tap()
    figure, top, bottom = first_chart(tab)
    swipe(tab, top, bottom)
    figure.locator(".reset").wait_for()
    assert ranges(figure) != whole
    assert figure.locator(".zoom").get_attribute("aria-pressed") == "false"
    figure.locator(".reset").tap()
    assert ranges(figure) == whole


def test_on_a_phone_a_table_that_scrolls_says_so(tabs):
    tables = []
    for tab in tabs.values():
        resize(tab, PHONE)
        tables += tab.eval_on_selector_all("details[open]", TABLES)
    assert any(table["clipped"] for table in tables)
    assert [table for table in tables if table["clipped"] != table["says_so"]] == []


def test_a_mouse_zooms_and_comes_back_by_a_button_or_a_double_click(tab):
    resize(tab, DESKTOPS[-1])
    figure, top, bottom = first_chart(tab)
    whole = ranges(figure)
    reset = figure.locator(".reset")
    for come_back in (reset.click, lambda: tab.mouse.dblclick(**top)):
        assert not reset.is_visible()
        tab.mouse.move(**top)
        tab.mouse.down()
        tab.mouse.move(**bottom, steps=2)
        tab.mouse.up()
        reset.wait_for()
        assert ranges(figure) != whole
        come_back()
        reset.wait_for(state="hidden")
        assert ranges(figure) == whole


@pytest.mark.parametrize("size", DESKTOPS, ids=str)
def test_on_a_desktop_no_table_is_clipped(tabs, size):
    for tab in tabs.values():
        tab.bring_to_front()
        tab.set_viewport_size(size)
        tab.eval_on_selector_all("details", "all => all.forEach(table => table.open = true)")
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        tables = tab.eval_on_selector_all("details", TABLES)
        assert tables and [table for table in tables if table["clipped"]] == []


@pytest.mark.parametrize("size", [DESKTOPS[-1], PHONE], ids=str)
def test_labels_are_all_there_and_never_overlap(tabs, size):
    tab = tabs["crowded"]
    resize(tab, size)
    dots, heatmap = (tab.locator(".chart").nth(at) for at in (1, 2))
    assert set(heatmap.locator(".ytick text").all_text_contents()) == set(COLUMNS)
    names = dots.locator(".legendtext")
    assert len(set(names.all_text_contents())) == 7
    for labels in (names, heatmap.locator(".ytick text")):
        boxes = labels.evaluate_all(BOXES)
        assert all(box["left"] >= 0 and box["right"] <= size["width"] for box in boxes)
        assert not any(overlap(*pair) for pair in itertools.combinations(boxes, 2))


def test_the_keyboard_chooses_a_chart_and_its_name_stays_text(tabs):
    figure = tabs["crowded"].locator("figure").first
    figure.locator("select").press("ArrowDown")
    assert figure.locator("select").input_value() == "<b>term</b>"
    assert figure.locator(".xtick text").all_text_contents() == ["<b>term</b>"]
