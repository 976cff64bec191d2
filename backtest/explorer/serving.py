"""Listens on the loopback address, until it is interrupted."""

import errno
import socket
import threading
import webbrowser
from pathlib import Path
from typing import Any

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from backtest.errors import ConfigError
from backtest.explorer.app import create_app
from backtest.explorer.guards import LOOPBACK
from backtest.explorer.shelf import Shelf


class _QuietHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True  # or each small answer may wait for an acknowledgement

    def log_request(self, *_: Any, **__: Any) -> None:
        """The terminal is kept for errors."""


def listen(shelf: Shelf, port: int) -> BaseWSGIServer:
    """A server that has its port, and answers once `serve_forever` is called."""
    try:
        # Werkzeug would end the process over a busy port, so the socket is opened here.
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        problem = f"cannot be used ({error.strerror})"
        if error.errno == errno.EADDRINUSE:
            problem = "is in use, perhaps by another `backtest explore`"
        raise ConfigError(
            f"Port {port} {problem}. Choose another with --port, or any free one with --port 0."
        ) from None
    with listener:
        return make_server(
            LOOPBACK,
            listener.getsockname()[1],
            create_app(shelf),
            threaded=True,
            request_handler=_QuietHandler,
            fd=listener.fileno(),
        )


def serve(folder: Path, port: int, data: list[str] | None, opens_browser: bool) -> None:
    """Serve the runs under a folder. `data` stands in for loan files that have moved."""
    shelf = Shelf(folder, data)
    server = listen(shelf, port)
    address = f"http://{LOOPBACK}:{server.port}/"
    if shelf.is_one_run:
        address += "workbench"
    print(f"Exploring {folder} at {address}\nPress Ctrl+C to stop.", flush=True)
    if opens_browser:
        # A browser that runs in the terminal does not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.serve_forever()
