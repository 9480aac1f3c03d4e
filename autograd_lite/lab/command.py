"""Open the lab in a browser, or export it as static files."""

import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

from ..checking.classroom.cells import Unreadable
from .parts import Unavailable
from .programs import course, exercises_in

LOOPBACK = "127.0.0.1"
PORT = 8642  # always the same, since a browser keeps saved work by address


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--export", type=Path, metavar="DIR", help="write files for a web host, and serve nothing")
    add("--exercises", type=Path, metavar="FOLDER", help="your exercises, in place of the course")
    add("--port", type=int, default=PORT, help=f"where to serve it on this machine ({PORT})")
    add("--no-browser", action="store_true", help="print the address, and open nothing")


def main(options: Namespace) -> int:
    from . import site  # it loads the checker and the pictures, which other commands may not need

    try:
        exercises = exercises_in(options.exercises or course())
        make = partial(site.files_of, exercises, is_teachers=bool(options.exercises))
        if options.export:
            site.check_room(options.export)
            site.write(files := make(), options.export)
            megabytes = sum(map(len, files.values())) / 1e6
            print(f"The lab is in {options.export} ({megabytes:.1f} MB). Copy it to a web host.")
            return 0
        with TemporaryDirectory() as folder, _server(folder, options.port) as server:
            site.write(make(), Path(folder))
            address = f"http://{LOOPBACK}:{server.server_port}/"
            print(f"The lab is at {address}. Ctrl+C ends it.", flush=True)
            if not options.no_browser:  # a browser in the terminal would block the server
                Thread(target=webbrowser.open, args=[address], daemon=True).start()
            server.serve_forever()
    except (Unavailable, Unreadable, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


class _Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path: Any) -> str:
        """Windows may take a script for plain text, which a browser then refuses."""
        return "text/javascript" if str(path).endswith(".js") else super().guess_type(path)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _server(folder: str, port: int) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer((LOOPBACK, port), partial(_Handler, directory=folder))
    except (OSError, OverflowError) as error:
        raise Unavailable(
            f"The lab cannot use port {port}: {error}. If a lab is running, it is at "
            f"http://{LOOPBACK}:{port}/. Otherwise give another --port."
        ) from error
