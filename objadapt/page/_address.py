"""A page's tokens and port. They are kept beside the study, so an address outlasts a restart."""

import errno
import json
import os
import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from objadapt._utils.atomic import replacing

_TOKEN = re.compile(r"[\w-]{22,}", re.ASCII)


class Address(NamedTuple):
    """What is kept."""

    token: str
    owner_token: str
    port: int


def listen(study: Path, host: str, port: int) -> tuple[socket.socket, Address]:
    """Take `port`, or if it is 0 the study's last port or any free one."""
    file = study.with_name(f"{study.name}-page")
    address, listener = _stored(file), None
    if not port:
        with suppress(OSError):
            listener = _bound(host, address.port)
    listener = listener or _bound(host, port)
    address = address._replace(port=listener.getsockname()[1])
    try:
        file.touch(0o600)
        with replacing(file) as stream:
            stream.write(json.dumps({"version": 1, **address._asdict()}).encode())
    except BaseException:
        listener.close()
        raise
    return listener, address


def _stored(file: Path) -> Address:
    """Return the address of last time, or a new one if there is none to be trusted."""
    with suppress(FileNotFoundError, ValueError):
        match json.loads(file.read_bytes()):
            case {"version": 1, "token": str(a), "owner_token": str(b), "port": int(port)} if (
                _TOKEN.fullmatch(a) and _TOKEN.fullmatch(b) and a != b and 0 <= port < 2**16
            ):
                return Address(a, b, port)
    return Address(secrets.token_hex(16), secrets.token_hex(16), 0)


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OSError(f"port {port} is in use; give another, or 0 for a free one") from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise OSError(f"cannot listen on {host}, port {port}: {cause}") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
