"""A user's main jobs, from start to finish."""

import shlex

import pytest
from playwright.sync_api import expect

import backtest
from backtest.study.workbench import record_of
from tests.explorer.hostile import COLUMN, TEXT

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 375, "height": 740}
PATIENCE = 120_000  # only a failure waits so long
expect.set_options(timeout=PATIENCE)


@pytest.fixture
def tab(browser, site, bare_runs):
    context = browser.new_context(viewport=DESKTOP, base_url=site.address)
    context.set_default_timeout(PATIENCE)
    trouble = []
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("dialog", lambda dialog: trouble.append(dialog.message))
    context.on("console", lambda said: "Security Policy" in said.text and trouble.append(said.text))
    context.on("request", lambda asked: asked.url.startswith(site.address) or trouble.append(asked))
    yield context.new_page()
    context.close()
    assert trouble == []


@pytest.fixture
def chartless(tab):
    """Drawing is most of a test's cost, so tests that need no chart go without."""
    tab.route("**/plotly.min.js", lambda route: route.abort())
    return tab


def enter(tab, box, text):
    tab.fill(box, text)
    tab.press(box, "Enter")


def comes_to_rest(tab):
    """Parts are replaced one by one after the figures, and would go from under a click."""
    expect(tab.locator("[aria-busy=true]")).to_have_count(0)


def shows_conditions(tab, *sql):
    expect(tab.locator(".chips .sql")).to_have_text(list(sql))
    comes_to_rest(tab)


def has_tried(tab, words):
    expect(tab.locator("#tries")).to_have_text(words)
    comes_to_rest(tab)


def figures(tab):
    return tab.locator("#figures").inner_text()


def ledger_of(run):
    return {path.name: path.read_bytes() for path in (run / "ledger").iterdir()}


def test_from_the_list_to_a_saved_strategy_and_the_reveal(chartless, runs, command):
    tab = chartless
    run = runs / "model"
    ledger = ledger_of(run)
    tab.goto("/")
    tab.get_by_label("Explore model").click()
    has_tried(tab, "1 try")
    tab.get_by_role("button", name="Pin", exact=True).click()

    tab.get_by_label("Add a condition on").select_option("grade")
    for grade in "BC":
        tab.locator(f".values [value={grade}]").check()
    shows_conditions(tab, "grade IN ('B', 'C')")
    tab.get_by_role("button", name="High rate").click()
    enter(tab, "#share", "30")
    enter(tab, "#price", "1.01")
    tab.fill("#start", "2014-01")
    tab.get_by_role("button", name="Pin", exact=True).click()  # leaving the box applies it
    expect(tab.locator("#pins tbody tr")).to_have_count(2)
    expect(tab.locator("#pins [aria-current]")).to_contain_text("1.01, from 2014-01-01")

    tab.get_by_role("button", name="Save config").click()
    saved = shlex.split(tab.locator("#saved pre").inner_text())
    assert command(*saved[1:], "--out", runs.parent / "again")[0] == 0
    again = backtest.Result.open(runs.parent / "again")
    ours = again.typed_summary.portfolio
    assert set(again.positions["grade"]) == {"B", "C"}
    low, high = again.typed_summary.uncertainty.irr
    for figure in (f"{ours.irr:.2%}", f"{low:.2%} to {high:.2%}", f"{ours.loans:,} in all"):
        assert figure in figures(tab)

    tab.get_by_role("button", name="Save report").click()
    link = tab.get_by_role("link", name="Open the saved report").get_attribute("href")
    assert f"{record_of(run).tries} strategies tried" in tab.request.get(link).text()

    tab.get_by_role("button", name="Reveal…").click()
    tab.get_by_role("button", name="Keep the seal").click()
    assert not record_of(run).opened
    tab.get_by_role("button", name="Reveal…").click()
    tab.get_by_role("button", name="Reveal", exact=True).click()
    expect(tab.locator("#revealed tbody tr")).to_have_count(2)
    expect(tab.locator("#honesty")).to_contain_text("Revealed")
    assert record_of(run).opened.how == "reveal" and ledger_of(run) == ledger
    tab.get_by_label("Unpin Pin 1").click()
    expect(tab.locator("#revealed")).to_be_empty()


def test_back_and_an_address_return_to_a_strategy_and_a_mistake_keeps_it(chartless):
    tab = chartless
    tab.goto("/workbench?run=rate")
    has_tried(tab, "1 try")
    first = figures(tab).split()[0]
    enter(tab, "#filter", "dti < 15")
    has_tried(tab, "2 tries")
    second, address = figures(tab), tab.url

    enter(tab, "#filter", "dtii < 10")
    expect(tab.locator("#filter-error")).to_contain_text("Did you mean 'dti'")
    expect(tab.locator("#filter")).to_be_focused()
    assert (figures(tab), tab.url) == (second, address)

    tab.get_by_role("button", name="Step back").click()
    shows_conditions(tab)
    expect(tab.locator("#filter-error")).to_be_empty()
    assert figures(tab).split()[0] == first != second.split()[0]
    tab.goto(address)
    shows_conditions(tab, "dti < 15")
    assert figures(tab) == second

    enter(tab, "#filter", "dti < -5")
    expect(tab.locator("#honesty")).to_contain_text("buys no loans")


def test_a_slow_answer_never_replaces_a_newer_one(chartless):
    tab = chartless
    # Even an answer that the browser could not call off, and that comes last.
    tab.add_init_script("""const send = fetch;
        window.fetch = async (path, { signal, ...options }) => {
            const response = await send(path, options);
            if (options.body.get("filter") !== "dti < 9") return response;
            const answer = await response.json();
            return { json: () => new Promise((done) => (window.release = () => done(answer))) };
        }""")
    tab.goto("/workbench?run=rate")
    enter(tab, "#filter", "dti < 9")
    tab.wait_for_function("() => window.release !== undefined")
    enter(tab, "#filter", "dti < 21")
    shows_conditions(tab, "dti < 21")
    newer = figures(tab), tab.url
    tab.evaluate("() => { release(); return new Promise((done) => setTimeout(done, 50)) }")
    assert (figures(tab), tab.url) == newer


def test_typing_dragging_and_arrow_keys_each_count_one_try(chartless, runs):
    tab = chartless
    tab.goto("/workbench?run=rate")
    has_tried(tab, "1 try")
    tab.locator("#filter").press_sequentially("annual_inc > 30000")
    tab.keyboard.press("Enter")
    has_tried(tab, "2 tries")

    tab.get_by_label("Add a condition on").select_option("fico_range_low")
    track = tab.locator("#high-slider").bounding_box()
    level = track["y"] + track["height"] / 2
    tab.mouse.move(track["x"] + track["width"] - 8, level)
    tab.mouse.down()
    tab.mouse.move(track["x"] + track["width"] / 2, level, steps=8)
    tab.mouse.up()
    shows_conditions(tab, "annual_inc > 30000", f"fico_range_low < {tab.input_value('#high')}")
    lit = tab.eval_on_selector_all(".histogram i:not(.outside)", "all => all.map(bar => bar.title)")
    in_bars = sum(int(title.split()[-2]) for title in lit)
    chosen = backtest.Idea(filter=tab.locator(".chips .sql").last.inner_text())

    tab.clock.install()
    tab.clock.pause_at("2099-01-01")
    for _ in range(5):
        tab.press("#share-slider", "ArrowRight")
    tab.clock.resume()
    tab.wait_for_url("**share=25*")
    expect(tab.locator("#share-slider")).to_be_focused()
    assert record_of(runs / "rate").tries == 4
    assert backtest.workbench(runs / "rate").price(chosen).loans == in_bars


def test_bars_and_picks_on_a_phone_where_users_text_stays_text(tab):
    tab.set_viewport_size(PHONE)
    tab.goto("/workbench?run=model")
    expect(tab.locator("h1")).to_have_text(TEXT)
    comes_to_rest(tab)
    tab.get_by_label("Returns by", exact=True).select_option("purpose")
    labels = tab.locator("#slices .xtick text")
    expect(labels.filter(has_text=TEXT)).to_have_count(1)
    bar = tab.locator("#slices .point").nth(labels.all_text_contents().index(TEXT))
    bar.scroll_into_view_if_needed()
    bar.click(force=True)  # a clear layer over the plot takes the click
    hostile = "purpose = '{}'".format(TEXT.replace("'", "''"))
    shows_conditions(tab, hostile)

    tab.get_by_label("Add a condition on").select_option(COLUMN)
    enter(tab, "#low", "5")
    shows_conditions(tab, hostile, '"a ""b"" <u>c" >= 5')

    tab.get_by_role("button", name="Next").press("Enter")
    expect(tab.locator("#picks")).to_contain_text("Page 2 of")
    expect(tab.get_by_role("button", name="Next")).to_be_focused()
    expect(tab.locator("#figures")).to_be_in_viewport(ratio=1)
    loan = tab.locator("[data-pick]").first
    loan.press("Enter")
    expect(tab.locator("#pick h2")).to_have_text(f"Loan {loan.inner_text()}")
    expect(tab.locator("#pick")).to_contain_text("in its batch, by expected_return")
    expect(tab.locator("#pick .js-plotly-plot")).to_have_count(2)
    tab.keyboard.press("Escape")
    expect(loan).to_be_focused()

    assert loan.inner_text().startswith("<u>") and not tab.locator("u, img").count()
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    unnamed = "all => all.filter(each => !each.labels.length && !each.ariaLabel).length"
    assert tab.eval_on_selector_all("input, select, textarea", unnamed) == 0


def test_ticked_runs_are_compared_once_the_reveal_is_agreed_to(browser, site, runs, bare_runs):
    tab = browser.new_page(java_script_enabled=False)  # these screens need no script
    tab.set_default_timeout(PATIENCE)
    tab.goto(site.address)
    assert not tab.locator("u, img").count()
    for name in ("model", "rate"):
        tab.get_by_role("checkbox", name=name).check()
    tab.get_by_role("button", name="Compare the ticked runs").click()
    expect(tab.locator("main")).to_contain_text("counts as a reveal")
    assert not record_of(runs / "rate").opened

    tab.get_by_role("button", name="Reveal and compare").click()
    expect(tab.locator("table").first).to_contain_text("highest-rate")
    assert record_of(runs / "rate").opened and record_of(runs / "model").opened
