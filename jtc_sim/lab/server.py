"""Serving the lab to this machine alone."""

import contextlib
import webbrowser
from socket import IPPROTO_TCP, TCP_NODELAY
from typing import Any
from urllib.parse import urlencode

import cachetools
from bokeh.application import Application
from bokeh.application.handlers.function import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from bokeh.settings import settings
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.web import OutputTransform

from jtc_sim.experiment import Experiment
from jtc_sim.lab.lessons import LESSONS, Lesson
from jtc_sim.lab.page import Page, asset
from jtc_sim.lab.uploads import MOST_BYTES, Upload
from jtc_sim.schema.errors import InputError

_UPLOADS_KEPT = 64  # of under 1 MB each


class _Uncached(OutputTransform):
    """A page holds a token that lasts five minutes, so Back and Forward must fetch a new one."""

    def transform_first_chunk(
        self, status_code: int, headers: Any, chunk: bytes, finishing: bool
    ) -> Any:
        if headers.get("Content-Type", "").startswith("text/html"):
            headers["Cache-Control"] = "no-store"
        return status_code, headers, chunk


def serve(experiment: Experiment | None, port: int, *, open_browser: bool) -> None:
    lessons = {lesson.name: lesson for lesson in LESSONS}
    if experiment is not None:
        own = Lesson.of_config(experiment)
        lessons[own.name] = own
    uploads = cachetools.LRUCache[str, Upload](_UPLOADS_KEPT)

    def build(document: Any) -> None:
        document.title, document.template = "jtc-sim lab", asset("page.html")
        address = urlencode(document.session_context.request.arguments, doseq=True)
        Page(document, address, lessons, uploads)

    try:
        sockets = bind_sockets(port, "127.0.0.1")
    except OSError as error:
        raise InputError(
            f"--port {port}: cannot be used ({error.strerror}). Choose another, or 0 for any."
        ) from None
    port = sockets[0].getsockname()[1]
    settings.resources = "server"  # never the CDN, whatever the environment says
    application = BokehTornado(
        {"/": Application(FunctionHandler(build))},
        extra_websocket_origins=[f"127.0.0.1:{port}", f"localhost:{port}"],
        websocket_max_message_size_bytes=2 * MOST_BYTES,
        transforms=[_Uncached],
    )
    for socket in sockets:  # else the last of an update's small messages waits 40 ms
        socket.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    http = HTTPServer(application)
    http.add_sockets(sockets)
    server = BaseServer(IOLoop.current(), application, http)
    server.start()
    address = f"http://127.0.0.1:{port}/"
    print(f"The lab is at {address} (Ctrl-C stops it)", flush=True)
    if open_browser:
        webbrowser.open(address)
    with contextlib.suppress(KeyboardInterrupt):
        server.io_loop.start()
