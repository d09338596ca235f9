"""HTTP for models: to one address, with its own key, and never for too long or too much."""

import time
from collections.abc import Iterable

import httpx2

from okfkit.base.language import _
from okfkit.curation.keys import is_local
from okfkit.curation.models import ModelError

MAX_BODY_BYTES = 4_000_000
_PLAIN_HEADERS = {"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent"}
_CLIENT_HEADER = "x-stainless-raw-response"  # OpenAI's client reads it back, to know that it must leave the body to us


def client_for(url: str, key: str, timeout: float) -> httpx2.Client:
    """It follows no redirect, which would hand the notes to another host, and uses no proxy for this machine."""

    def only_our_headers(request: httpx2.Request) -> None:
        # OpenAI's client adds credentials from the environment, whatever the host.
        for name in set(request.headers) - _PLAIN_HEADERS - {_CLIENT_HEADER}:
            del request.headers[name]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    hooks = {"request": [only_our_headers]}
    try:
        return httpx2.Client(timeout=timeout, follow_redirects=False, trust_env=not is_local(url), event_hooks=hooks)
    except ValueError:  # its message would quote the proxy's address, which may hold a password
        raise ModelError(
            _("A proxy that the environment names cannot be used."),
            _("Begin ALL_PROXY, HTTPS_PROXY and HTTP_PROXY with http://, https:// or socks5://, or unset them."),
        ) from None


def read_body(chunks: Iterable[bytes], timeout: float) -> bytes:
    """All of a body, or nothing if it is over the limit."""
    body, deadline = bytearray(), time.monotonic() + timeout
    for chunk in chunks:
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return b""
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(body)
