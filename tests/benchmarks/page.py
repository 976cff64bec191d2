"""The workbench in a browser: the time from a key press to the new figures, and to the charts."""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.benchmarks.harness import LARGE, command, fresh, row, synthetic

CHANGES = [
    ("filter", "dti < 20"),
    ("filter", "dti < 20 AND grade IN ('B', 'C', 'D')"),
    ("share", "10"),
    ("rank", "annual_rate"),
    ("filter", "annual_inc >= 50000"),
    ("price", "1.02"),
    ("start", "2010-02"),
    ("share", "50"),
    ("filter", ""),
    ("share", "100"),
]
IS_DONE = """() => !document.querySelector('[aria-busy=true]')
    && document.querySelectorAll('.returns .js-plotly-plot').length === 2"""
# Each time runs until the frame after the change, by when the browser has painted it.
PRESS_ENTER = """async (box) => {
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const replaced = (id) => new Promise((done) => {
        new MutationObserver(done).observe(document.getElementById(id), { childList: true });
    }).then(painted).then(() => (performance.now() - started) / 1000);
    const times = ["figures", "slices"].map(replaced);
    const started = performance.now();
    box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    return Promise.all(times);
}"""


def timed_changes(run):
    """Seconds to the figures and to the second chart, for each change."""
    code = "from backtest.cli import main; main()"
    arguments = [sys.executable, "-c", code, "explore", run, "--no-browser", "--port", "0"]
    server = subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)
    times = []
    try:
        address = server.stdout.readline().split()[-1]
        with sync_playwright() as playwright:
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            tab.set_default_timeout(120_000)
            tab.goto(address)
            for box, text in CHANGES:
                tab.wait_for_function(IS_DONE)
                tab.fill(f"#{box}", text)
                times.append(tab.eval_on_selector(f"#{box}", PRESS_ENTER))
    finally:
        server.terminate()
    return times


def measure(name, loans):
    run = fresh("page")
    command("run", "expected-return", "--data", loans, "--out", run)
    cells = [
        f"{statistics.median(times):.2f} s (slowest {max(times):.2f})"
        for times in zip(*timed_changes(run), strict=True)
    ]
    row(name, *cells)


def main():
    row(f"Median of {len(CHANGES)} changes", "To the figures", "To the charts")
    row("---", "---", "---")
    if real := os.environ.get("BACKTEST_REAL_DATA"):
        measure("The real file", Path(real) / "lending-club/LoanStats3a.csv.zip")
    measure(f"{LARGE:,} synthetic loans", synthetic(LARGE))
