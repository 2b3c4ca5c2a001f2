"""Turns each request for a model to the gateway, whatever its host."""

import re
from collections.abc import Iterable
from typing import Any

from .calls import SETTINGS
from .patches import Function, Patch

_ADDRESS = re.compile(r"(\w+://[^/?#]+)([^?#]*)(.*)", re.DOTALL)
_GATEWAY_ORIGINS = (SETTINGS["gateway"], SETTINGS["gateway"].replace("127.0.0.1", "localhost"))


def _detour(method: str, url: object, headers: Iterable[str]) -> tuple[str, dict[str, str]] | None:
    """The address at the gateway, and the headers to add, for a model request that is on its way elsewhere."""
    address = _ADDRESS.match(str(url))
    if not address or address[1] in _GATEWAY_ORIGINS:
        return None
    origin, path, query = address.groups()
    if not re.search(SETTINGS["modelRequest"], f"{method.upper()} {path} {' '.join(map(str, headers)).lower()}"):
        return None
    added = {SETTINGS["originHeader"]: origin, "Host": SETTINGS["gateway"].partition("//")[2]}
    return SETTINGS["gateway"] + path + query, added


def _send(original: Function) -> Function:
    """For httpx and requests."""

    def send(client: Any, request: Any, **options: Any) -> Any:
        if detour := _detour(request.method, request.url, request.headers):
            request.url = type(request.url)(detour[0])
            request.headers.update(detour[1])
            options.pop("proxies", None)
        return original(client, request, **options)

    return send


def _send_async(original: Function) -> Function:
    async def send(*args: Any, **kwargs: Any) -> Any:
        return await _send(original)(*args, **kwargs)

    return send


def _urllib(original: Function) -> Function:
    def open_url(opener: Any, fullurl: Any, data: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(fullurl, str):
            method = "POST" if data else fullurl.get_method()
            if detour := _detour(method, fullurl.full_url, fullurl.headers):
                fullurl.full_url = detour[0]
                fullurl.headers.update(detour[1])
        return original(opener, fullurl, data, *args, **kwargs)

    return open_url


def _aiohttp(original: Function) -> Function:
    async def request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        headers = dict(options.get("headers") or {})
        if detour := _detour(method, session._build_url(str_or_url), [*session.headers, *headers]):
            kept = {name: value for name, value in headers.items() if name.lower() != "host"}
            str_or_url, options = detour[0], {**options, "headers": kept | detour[1], "proxy": None}
        return await original(session, method, str_or_url, **options)

    return request


PATCHES = [
    *(Patch(module, "Client.send", _send) for module in ("httpx", "httpx2")),
    *(Patch(module, "AsyncClient.send", _send_async) for module in ("httpx", "httpx2")),
    Patch("requests", "Session.send", _send),
    Patch("urllib.request", "OpenerDirector.open", _urllib),
    Patch("aiohttp", "ClientSession._request", _aiohttp),
]
