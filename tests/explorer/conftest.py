import http.client
import json
import shutil
import threading
from dataclasses import dataclass
from urllib.parse import urlencode

import polars as pl
import pytest

import backtest
from backtest.explorer.serving import listen
from backtest.explorer.shelf import Shelf
from tests import tapes
from tests.explorer.hostile import COLUMN, TEXT


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Site:
    """A server of the test's own, on a free port."""

    def __init__(self, folder, data=None):
        self.server = listen(Shelf(folder, data), 0)
        self.port = self.server.port
        self.address = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def ask(self, method, path, query, form=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {"Content-Type": "application/x-www-form-urlencoded"} | (headers or {})
        target = f"{path}?{urlencode(query, doseq=True)}"
        connection.request(method, target, form and urlencode(form, doseq=True), headers)
        with connection.getresponse() as response:
            return Reply(response.status, response.headers, response.read().decode())

    def get(self, path="/", **query):
        return self.ask("GET", path, query)

    def post(self, path, **query):
        return self.ask("POST", path, query)

    def bench(self, part, run="model", **form):
        return self.ask("POST", f"/workbench/{part}", {"run": run}, form)


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Two runs on one synthetic file, whose names, values and ids are meant to break out."""
    folder = tmp_path_factory.mktemp("explorer")
    rows = tapes.synthetic(3000).with_columns(
        pl.col("purpose").replace("credit_card", TEXT),
        pl.format("<u>{}'", "id").alias("id"),
    )
    rows.write_csv(folder / "loans.csv")
    settings = tapes.QUICK | {"walk.step": "1y", "features.sql": {COLUMN: "dti + 1"}}
    settings |= {"name": TEXT, "model.kind": "logistic"}
    backtest.run("expected-return", folder / "loans.csv", folder / "runs/model", overrides=settings)
    backtest.run("highest-rate", folder / "loans.csv", folder / "runs/rate")
    return folder


@pytest.fixture
def runs(stored, tmp_path):
    """A copy that has never been explored."""
    return shutil.copytree(stored / "runs", tmp_path / "runs")


@pytest.fixture
def start():
    sites = []

    def started(folder, data=None):
        sites.append(Site(folder, data))
        return sites[-1]

    yield started
    for each in sites:
        each.server.shutdown()


@pytest.fixture
def site(start, runs):
    return start(runs)
