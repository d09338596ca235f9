"""Exchanges JSON messages with the bridge, one on each line. Both sides can send requests."""

import itertools
import json
import queue
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _

Message = dict[str, Any]

_ENDED = N_("dsh has ended.")


class HostError(OkfError):
    """Means that dsh refused a request or did not answer. `code` is dsh's name for the cause, if it has one."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Channel:
    """Connects to the bridge. One thread reads `requests` and delivers the answers; any other thread may `call`."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._writing = threading.Lock()
        self._ended = False
        self._numbers = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[Message]] = {}

    def send(self, **message: Any) -> None:
        line = json.dumps(message).encode() + b"\n"
        with self._writing:
            self._outgoing.write(line)
            self._outgoing.flush()

    def call(self, method: str, wait: float | None = 30, /, **params: Any) -> Any:
        """Send a request to dsh and return its result. Raise `HostError` on a refusal, or after `wait` seconds."""
        number = next(self._numbers)
        answers = self._waiting[number] = queue.SimpleQueue[Message]()
        try:
            if self._ended:
                raise HostError(_(_ENDED))
            self.send(id=number, method=method, params=params)
            answer = answers.get(timeout=wait)
        except queue.Empty:
            raise HostError(_("dsh did not answer in time.")) from None
        finally:
            del self._waiting[number]
        if error := answer.get("error"):
            raise HostError(error["message"], error.get("code", ""))
        return answer.get("result")

    def requests(self) -> Iterator[Message]:
        """Yield dsh's requests until it ends. The closed pipe is the only reliable sign that it has."""
        for line in self._incoming:
            if not line.endswith(b"\n"):  # dsh was killed while it wrote
                break
            message = json.loads(line)
            if "method" in message:
                yield message
            elif answers := self._waiting.get(message["id"]):
                answers.put(message)
        self._ended = True
        for answers in list(self._waiting.values()):
            answers.put({"error": {"message": _(_ENDED)}})
