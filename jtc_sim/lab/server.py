"""Serving the lab to this machine alone."""

import contextlib
import webbrowser
from socket import IPPROTO_TCP, TCP_NODELAY
from typing import Any

from bokeh.application import Application
from bokeh.application.handlers.function import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from bokeh.settings import settings
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets

from jtc_sim.experiment import Experiment
from jtc_sim.lab.page import Page
from jtc_sim.lab.uploads import MOST_BYTES
from jtc_sim.schema.errors import InputError

_TEMPLATE = """
{% block postamble %}<link rel="icon" href="data:,">
<style>html, body { overflow: hidden; }</style>{% endblock %}
{% block contents %}<input id="upload" type="file" hidden>{{ super() }}{% endblock %}
"""


def serve(experiment: Experiment | None, port: int, *, open_browser: bool) -> None:
    own = None
    if experiment is not None:
        experiment.check()  # reads the config's files now, so that no page has to
        own = experiment.document.portable()

    def build(document: Any) -> None:
        document.title, document.template = "jtc-sim lab", _TEMPLATE
        Page(document, own)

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
