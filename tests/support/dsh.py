"""Real dsh, talking to a model on loopback that records what it is sent."""

import contextlib
import http.cookiejar
import json
import os
import re
import signal
import subprocess
import threading
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from deepseek_harness import DeepSeekHarness
from deepseek_harness_runtime import resolve_bundled_launch_args

from okfkit.hosts.dsh import dsh_home
from tests.support.platforms import WINE
from tests.support.vaults import git
from tests.support.waiting import wait_for

# Neither has to do with memory. The first makes a model request of its own, and the second repeats the session in each.
_QUIET = "- {id: session-title-llm, disabled: true}\n- {id: session-log-deepseek, disabled: true}\n"


def checkout(folder):
    """A project for an agent to work in."""
    folder.mkdir()
    git(folder, "init", "--quiet")
    git(folder, "remote", "add", "origin", f"git@example.com:acme/{folder.name}.git")
    return folder


def call(tool, **arguments):
    """A prompt that makes the model call a tool."""
    return f"CALL {tool} {json.dumps(arguments, ensure_ascii=False)}"


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(*messages):
    """All that a model reads in these messages, tool results included."""
    blocks = (block for message in messages for block in _blocks(message))
    return "\n".join(text_of(block) if block["type"] == "tool_result" else block.get("text", "") for block in blocks)


def _events(block, delta, stop):
    yield {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 10, "output_tokens": 0}}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        (model.requests if body.get("tools") else model.side_requests).append(body)
        said = "\n".join(block.get("text", "") for block in _blocks(body["messages"][-1]))
        if body.get("tools") and model.next_call:
            said, model.next_call = call(model.next_call[0], **model.next_call[1]), None
        if body.get("tools") and (wanted := re.search(r"(?m)^CALL (\w+) (.*)$", said)):
            block = {"type": "tool_use", "id": f"call_{uuid.uuid4().hex}", "name": wanted[1], "input": {}}
            events = _events(block, {"type": "input_json_delta", "partial_json": wanted[2]}, "tool_use")
        else:
            reply = "Noted." if body.get("tools") else model.script(body)
            text, stop = reply if isinstance(reply, tuple) else (reply, "end_turn")
            if isinstance(stop, int):
                return self._send(stop, "application/json", json.dumps({"error": {"message": text}}))
            events = _events({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, stop)
        self._send(200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))

    def _send(self, status, kind, text):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class RecordingModel(ThreadingHTTPServer):
    """Speaks Anthropic's Messages protocol, as dsh 0.2 does.

    `requests` are the agent's own; it obeys `call` there. Those without tools, such as curation's, are `side_requests`,
    and `script(body)` answers them with a text, a (text, stop reason) or a (message, HTTP status).
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.side_requests = [], []
        self.next_call = None  # a tool and its arguments, for a call that the prompt does not spell out
        self.script = lambda body: "A summary."
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @property
    def latest(self):
        """What was new in the agent's last request."""
        return text_of(self.requests[-1]["messages"][-1])


def dsh_environment(model):
    return {
        "DSH_HOME": str(dsh_home()),
        "DSH_TELEMETRY_DISABLED": "1",
        "DEEPSEEK_BASE_URL": model.url,
        "DEEPSEEK_API_KEY": "loopback",
    }


def _overlay(extra):
    dsh_home().mkdir(parents=True, exist_ok=True)
    file = dsh_home() / f"overlay-{uuid.uuid4().hex}.yml"
    file.write_text(_QUIET + extra, encoding="utf-8")
    return str(file)


def require_dsh():
    """Skip the test where dsh cannot run."""
    if WINE:
        pytest.skip("under Wine, even `dsh --version` crashes, as V8 cannot reserve its memory")


def dsh_command(profile, *arguments, patch=""):
    require_dsh()
    return [*resolve_bundled_launch_args(), "--profile", profile, "--patch", _overlay(patch), *arguments]


def children(parent=None):
    """The plugin's Python processes below `parent`, by default below this process."""
    found = []
    for process in psutil.Process(parent).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] if "okfkit.agents.dsh" in process.cmdline() else []
    return found


class Dsh(DeepSeekHarness):
    """dsh as its SDK runs it."""

    def __init__(self, model, directory, patch=""):
        require_dsh()
        super().__init__(
            dsh_home=str(dsh_home()),
            cwd=str(directory),
            env=dsh_environment(model),
            patches=(_overlay(patch),),
            request_timeout_seconds=120,
            initialize_timeout_seconds=120,
            shutdown_timeout_seconds=10,
        )
        self.model = model

    def say(self, prompt, session="first"):
        """Run a turn, which has to complete. Returns the prompt as the model got it, or else the tool's result."""
        assert self.run(prompt, session_id=session).finish_reason == "completed"
        return self.model.latest


class WebDsh:
    """dsh's web server, through the requests that its page makes. Only a user interface can run slash commands."""

    def __init__(self, model, directory, patch=""):
        self.model, self.directory = model, str(directory)
        self.process = subprocess.Popen(
            dsh_command("web", "--no-open", "--port", "0", patch=patch),
            cwd=directory,
            env=os.environ | dsh_environment(model),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        self._open = urllib.request.build_opener(*handlers).open

    def __enter__(self):
        try:
            lines = (re.search(r"(http://127\.0\.0\.1:\d+)\S*", line) for line in self.process.stdout)
            printed = next(filter(None, lines))
            self.url = printed[1]
            self._open(printed[0], timeout=60).close()
            self.new_session()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGTERM)
        self.process.communicate(timeout=60)

    def _post(self, method, arguments):
        body = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method, "payload": {"args": arguments}}
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/api/{method}", json.dumps(body).encode(), headers)
        with self._open(request, timeout=120) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result.get("value")

    def new_session(self):
        self.session = self._post("session/create", {"request": {"cwd": self.directory}})["sessionId"]

    def command(self, line, kind="success"):
        value = self._post("commands/execute", {"agentId": self.session, "line": line, "submittedAttachments": []})
        assert kind in (None, value["result"]["kind"]), value
        return value["result"].get("text", "")

    def say(self, prompt):
        """Returns the prompt as the model got it."""
        before = len(self.model.requests)
        request = {"requestId": str(uuid.uuid4()), "sessionId": self.session, "mode": "queue"}
        self._post("session/prompt", {"request": request | {"content": [{"type": "text", "text": prompt}]}})
        wait_for(lambda: len(self.model.requests) > before)
        return text_of(self.model.requests[before]["messages"][-1])
