"""The web application: its routes, templates, shared files and error pages."""

import mimetypes
import shlex
from pathlib import Path

import jinja2
from flask import Flask, Response, abort, jsonify, render_template, request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from backtest.errors import BacktestError
from backtest.explorer import guards, runs, wording, workbench
from backtest.explorer.shelf import MovedFilesError, NoSuchRunError, Shelf, current
from backtest.report import pages

MOST_REQUEST_BYTES = 1 << 20
NOT_FOUND = 404
REFUSED = 422
UNFORESEEN = "Something went wrong in the server. Its terminal shows what."


def create_app(shelf: Shelf) -> Flask:
    """The pages of the results on a shelf."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may list another, which would not run
    app = Flask(__name__)
    app.extensions["shelf"] = shelf
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_loader = jinja2.FileSystemLoader(
        [Path(__file__).parent / "templates", pages.TEMPLATES]
    )
    app.jinja_env.filters.update(wording.FORMATS)
    app.jinja_env.globals.update(wording.FORMATS)
    app.before_request(guards.refuse_strangers)
    app.after_request(guards.add_headers)
    app.add_url_rule("/shared/<name>", "shared", _shared_file)
    app.register_blueprint(runs.routes)
    app.register_blueprint(workbench.routes)
    app.register_error_handler(BacktestError, _explain)
    app.register_error_handler(HTTPException, _explain_status)
    return app


def _shared_file(name: str) -> Response:
    """The report's own style sheet and chart scripts."""
    files = [pages.TEMPLATES / "page.css", pages.TEMPLATES / "charts.js", pages.plotly_script()]
    by_name = {path.name: path for path in files}
    if name not in by_name:
        abort(NOT_FOUND)
    return send_file(by_name[name])


def _explain(error: BacktestError) -> ResponseReturnValue:
    if isinstance(error, NoSuchRunError):
        return _problem("No such run", str(error), NOT_FOUND)
    if isinstance(error, MovedFilesError):
        command = f"backtest explore {shlex.quote(str(current().folder))} --data PATH"
        return _problem("Its loan files are needed", str(error), REFUSED, command=command)
    return _problem("That could not be done", str(error), REFUSED, key=error.key)


def _explain_status(error: HTTPException) -> ResponseReturnValue:
    assert error.code is not None  # a guard's own response never comes here
    is_ours = hasattr(error, "original_exception")
    return _problem(error.name, UNFORESEEN if is_ours else str(error.description), error.code)


def _problem(
    title: str, message: str, status: int, key: str | None = None, command: str | None = None
) -> ResponseReturnValue:
    """As JSON for the workbench's script, and otherwise as a page."""
    if request.method == "POST" and request.blueprint == workbench.routes.name:
        return jsonify(error=message, key=key), status
    return render_template("problem.html", title=title, message=message, command=command), status
