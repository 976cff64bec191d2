"""What the server refuses, and what it leaves alone."""

import json
import shutil
import socket

import backtest
from backtest.disk import digest
from backtest.study.workbench import record_of


def rewrite(folder, name, content):
    """Change a stored file as its sender could: with a checksum to match."""
    (folder / name).write_text(content)
    checksums = json.loads((folder / "checksums.json").read_text())
    checksums[name] = digest(content.encode())
    (folder / "checksums.json").write_text(json.dumps(checksums))


def test_it_listens_on_the_loopback_address_only(site):
    assert site.server.socket.getsockname()[0] == "127.0.0.1"


def test_it_answers_only_to_its_own_host_names(site):
    def status(host):
        return site.ask("GET", "/", {}, headers={"Host": host}).status

    assert [status(f"{name}:{site.port}") for name in ("127.0.0.1", "LocalHost")] == [200, 200]
    others = [f"{name}:{site.port}" for name in ("example.test", "localhost.example.test")]
    assert {status(host) for host in [*others, "localhost", "localhost:1", ""]} == {403}


def test_another_origin_can_neither_count_a_try_nor_reveal(site, runs):
    strangers = [
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Referer": f"{site.address}.example.test/"},
    ]
    requests = [("POST", "/workbench/figures"), ("POST", "/report"), ("GET", "/workbench")]
    for headers in strangers:
        for method, path in requests:
            assert site.ask(method, path, {"run": "model"}, headers=headers).status == 403
    assert not (runs / "model/workbench.json").exists()

    own = {"Origin": site.address, "Sec-Fetch-Site": "same-origin", "Referer": f"{site.address}/"}
    assert site.ask("POST", "/report", {"run": "model"}, headers=own).status == 303


def test_no_address_that_is_merely_fetched_counts_a_try_or_reveals(site, runs):
    site.get("/workbench", run="model", filter="dti < 9")
    site.get("/report", run="model")
    site.get("/compare", run=["model", "rate"])
    for part in ("figures", "reveal"):
        assert site.get(f"/workbench/{part}", run="model").status == 405
    record = record_of(runs / "model")
    assert (record.tries, record.opened) == (0, None)


def test_no_page_may_be_framed(site):
    site.post("/report", run="rate")
    for reply in (site.get(), site.get("/report", run="rate"), site.get("/nothing")):
        assert reply.headers["X-Frame-Options"] == "DENY"
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]


def test_only_the_runs_under_its_folder_are_read(start, runs, tmp_path):
    served = tmp_path / "served"
    shutil.copytree(runs / "rate", served / "inside")
    (served / "linked").symlink_to(runs / "rate")
    for part in ("summary.json", "ledger", "saved"):
        copy = shutil.copytree(runs / "rate", served / f"half-{part}", ignore=lambda *_: [part])  # noqa: B023
        (copy / part).symlink_to(runs / "rate" / part)
    site = start(served)

    listed = site.get().text
    assert "inside" in listed and "linked" not in listed and "half" not in listed
    halves = [path.name for path in served.glob("half-*")]
    outside = ["../runs/rate", "inside/../../runs/rate", runs / "rate", "linked", *halves]
    for name in [*outside, "", "\0", "x" * 5000]:
        assert site.get("/workbench", run=name).status == 404
        assert site.post("/report", run=name).status == 404
    for path in ("/shared/page.html", "/static/../app.py", "/inside/summary.json"):
        assert site.get(path).status == 404


def test_a_results_folder_runs_no_code(start, runs, tmp_path, monkeypatch, bare_runs):
    (tmp_path / "planted.py").write_text("open(__file__ + '.ran', 'w')\nthing = None")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    named = {"rule": "planted:thing", "features.function": "planted:thing"}
    config = backtest.Config.load(runs / "rate/config.toml", named)
    rewrite(runs / "rate", "config.toml", config.to_toml())
    rewrite(runs / "rate", "report.html", "<script>planted()</script>")
    site = start(runs)

    assert site.bench("figures", "rate").status == 200
    site.bench("save", "rate", name="mine", kind="report")
    site.post("/compare", run=["model", "rate"])
    site.post("/report", run="rate")
    report = site.get("/report", run="rate").text
    assert "Cumulative profit" in report and "planted()" not in report
    assert not (tmp_path / "planted.py.ran").exists()


def test_saving_stays_in_the_runs_folder_and_overwrites_nothing(site, runs):
    mine = runs / "rate/saved/mine.toml"
    mine.parent.mkdir()
    mine.write_text("my notes")
    for name in ("mine", "../../mine"):
        assert site.bench("save", "rate", name=name, kind="config").status == 200
    assert mine.read_text() == "my notes"
    assert [path.parent for path in runs.parent.rglob("mine*")] == [mine.parent] * 3


def test_moved_loan_files_get_a_message_and_can_be_pointed_to(start, stored, tmp_path, bare_runs):
    loans = shutil.copy(stored / "loans.csv", tmp_path)
    backtest.run("buy-all", loans, tmp_path / "run")
    moved = shutil.move(loans, tmp_path / "moved.csv")

    said = start(tmp_path / "run").get("/workbench").text
    assert "have moved" in said and f"backtest explore {tmp_path / 'run'} --data PATH" in said
    assert start(tmp_path / "run", [str(moved)]).bench("figures", ".").status == 200


def test_a_busy_port_gets_a_message(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, printed, error = command("explore", "--no-browser", "--port", port)
    assert (status, printed) == (2, "")
    assert f"Port {port} is in use" in error and "--port" in error


def test_a_bad_box_is_named_and_counts_no_try(site, runs):
    mistakes = {
        "filter": ["dti <", "total_pymnt > 0"],
        "rank": ["no_such_column"],
        "share": ["120", "nan"],
        "price": ["102"],
        "start": ["soon"],
    }
    for key, texts in mistakes.items():
        for text in texts:
            reply = site.bench("figures", "rate", **{key: text})
            assert (reply.status, reply.json["key"]) == (422, key)
    assert record_of(runs / "rate").tries == 0
