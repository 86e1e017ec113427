"""`serve`: the raters' page from a background thread."""

import ipaddress
import os
import socket
import threading
import warnings
from html import escape
from importlib.util import find_spec
from typing import Any, Self

from objadapt._utils.validation import check_count
from objadapt.adaptation.study import RunFiles, Tuner
from objadapt.page._address import Address, listen

_TICK = 0.02  # seconds; on Windows a wait without an end cannot be interrupted


class Page:
    """A page that is being served. A notebook displays it, and ``with`` closes it.

    Attributes
    ----------
    url : str
        The raters' address.
    owner_url : str
        The address of the owner's view, which shows the weights.
    """

    def __init__(self, server: Any, listener: socket.socket, address: Address, host: str) -> None:
        if ipaddress.ip_address(listener.getsockname()[0]).is_unspecified:
            host = socket.gethostname()
        root = f"http://{f'[{host}]' if ':' in host else host}:{address.port}"
        self.url, self.owner_url = f"{root}/{address.token}/", f"{root}/{address.owner_token}/"
        # Not the thread's own join: after Ctrl-C in it, Python 3.11 takes the thread for ended.
        self._server, self._ended = server, threading.Event()
        threading.Thread(target=self._run, args=(listener,), daemon=True).start()
        while not server.started:
            if self._ended.wait(_TICK):
                raise OSError("the page's server did not start; see the output above")

    def wait(self) -> None:
        """Block until the page is closed from another thread, or until Ctrl-C."""
        while not self._ended.wait(10 * _TICK):
            pass

    def close(self) -> None:
        """Stop serving, and free the port. Every confirmed answer is in the study already."""
        self._server.should_exit = True
        self.wait()

    def _run(self, listener: socket.socket) -> None:
        try:
            with listener:
                self._server.run([listener])
        finally:
            self._ended.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Page({self.url!r})"

    def _repr_html_(self) -> str:
        url, style = escape(self.url), "width: 100%; height: 620px; border: 1px solid #8886"
        frame = f'<iframe src="{url}" title="Which is better?" style="{style}"></iframe>'
        return f'{frame}<p><a href="{url}" target="_blank">Open in a tab</a></p>'


def serve(
    path: str | os.PathLike[str] | Tuner,
    show: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 0,
) -> Page:
    """Let people answer a study's duels in a browser, blind. It needs ``objadapt[serve]``.

    Parameters
    ----------
    path : str, Path or Tuner
        The study's file, or a tuner that has one. Trainers may use it meanwhile.
    show : str or Path
        Each run's files, with ``{id}`` for the arm's id, and any wildcards: "runs/{id}/*.png".
        Nothing else is ever served.
    host : str, default="127.0.0.1"
        The address to listen on. By default only this machine can connect.
    port : int, default=0
        0 takes the port that this study had last time, or else a free one.

    Returns
    -------
    Page
        With `url` for the raters, `owner_url`, and `close`.
    """
    if not all(map(find_spec, ("starlette", "uvicorn", "matplotlib"))):
        raise ImportError("the raters' page needs an extra; run `pip install 'objadapt[serve]'`")
    from objadapt.page._app import new_server

    files, port = RunFiles(show), check_count("port", port, low=0, high=2**16 - 1)
    if not isinstance(host, str) or not host:
        raise TypeError(f"host must be a name or an IP address; got {host!r}")
    tuner = path if isinstance(path, Tuner) else Tuner.open(path)
    if tuner.path is None:
        raise ValueError("this tuner lives in memory, where answers could be lost; give it a path")
    _check_matches(tuner, files)
    listener, address = listen(tuner.path, host, port)
    server = new_server(tuner, tuner.path.name, files, address, host, listener.getsockname()[0])
    return Page(server, listener, address, host)


def _check_matches(tuner: Tuner, files: RunFiles) -> None:
    """Refuse a pattern that finds no finished run. Before the first, it may yet be right."""
    found = [files.folder / path for arm in tuner.arms for path in files.of(arm.id).values()]
    if any(path.is_file() for path in found):
        return
    if found:
        raise ValueError(f"{files.pattern!r} matches folders; name their files, as with /*.png")
    message = f"{files.pattern!r} matches no file of any run, seen from {files.folder}"
    if tuner.history or tuner.reports:
        raise ValueError(f"{message}; check the pattern")
    warnings.warn(f"{message}; the page waits for the first two", stacklevel=3)
