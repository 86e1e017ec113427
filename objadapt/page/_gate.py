"""Who gets in: every request needs a token, a host of ours, and no foreign origin."""

import hmac
from collections.abc import Collection, Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # the token is in the address
    "cache-control": "no-store",
}


class Gate:
    """Passes a request on to the application whose token begins its path."""

    def __init__(self, apps: Mapping[str, ASGIApp], hosts: Collection[str]) -> None:
        self._apps, self._hosts = apps, {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        first, slash, _ = scope["path"][1:].partition("/")
        app = self._refusal(scope) or self._app_for(first, bool(slash))
        await app({**scope, "root_path": f"/{first}"}, receive, send_guarded)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # Any port will do, for a tunnel. A foreign name is how DNS rebinding would come in.
        name, _, port = host.rpartition(":")
        name = (name if port.isdecimal() else host).strip("[]")
        if name not in self._hosts and name != scope["server"][0]:
            return PlainTextResponse("This host name is not the server's; see --host.", 403)
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return PlainTextResponse("Requests from another site are refused.", 403)
        return None

    def _app_for(self, given: str, has_slash: bool) -> ASGIApp:
        for token, app in self._apps.items():
            if hmac.compare_digest(given.encode(errors="replace"), token.encode()):
                return app if has_slash else RedirectResponse(f"{token}/")
        return PlainTextResponse("This address lacks its token; use the whole link.", 403)
