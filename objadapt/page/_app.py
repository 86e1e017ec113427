"""The two views behind their tokens, on a server."""

import ipaddress
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from objadapt.adaptation.study import RunFiles, Tuner
from objadapt.page._address import Address
from objadapt.page._gate import Gate
from objadapt.page._media import Gallery
from objadapt.page._owner import OwnersView
from objadapt.page._raters import STATIC, RatersView


def new_server(
    tuner: Tuner, title: str, files: RunFiles, address: Address, host: str, bound: str
) -> uvicorn.Server:
    """Return a server that is yet to run. `host` is as the user gave it, and `bound` its number."""
    gallery = Gallery(files, address.owner_token)
    static = Mount("/static", StaticFiles(directory=STATIC))
    views = {
        address.token: Starlette(routes=[*RatersView(tuner, gallery).routes, static]),
        address.owner_token: Starlette(routes=[*OwnersView(tuner, gallery, title).routes, static]),
    }
    hosts = ["localhost", "127.0.0.1", "::1", host]
    if not ipaddress.ip_address(bound).is_loopback:
        hosts += [socket.gethostname(), f"{socket.gethostname()}.local"]
    config = uvicorn.Config(
        Gate(views, hosts),
        log_config=None,  # the logging of the user's program stays as it is
        access_log=False,  # it would hold the tokens
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
