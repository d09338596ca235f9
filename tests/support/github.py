"""A GitHub Enterprise server on loopback: the documented REST replies, and real `git http-backend` behind a sign-in."""

import base64
import contextlib
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support.platforms import require_gits_environment
from tests.support.reviewer import Reviewer
from tests.support.vaults import git

TOKEN = "stand-in-token-7c1f0b52e9"
LOGIN, ORGANISATION = "writer", "acme"


class FakeGitHub(ThreadingHTTPServer):
    def __init__(self, folder):
        require_gits_environment()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = TOKEN
        self.repositories = {}  # name -> what the API says of it
        self.requests = []  # (method, path, the token or password that came with it)
        self.failure = None  # (status, headers, body) for every API request
        self.moved = {}  # old name -> new name, or for git the address of another server
        self.pulls = []  # of all repositories; the first has the number 1

    def add(self, name, *, private=True, branch="main", **facts):
        """Make an empty repository, and return its address."""
        self.bare(name).mkdir(parents=True)
        git(self.bare(name), "init", "--quiet", "--bare", f"--initial-branch={branch}")
        self.repositories[name] = {"full_name": name, "private": private, "permissions": {"push": True}} | facts
        return f"{self.url}/{name}.git"

    def bare(self, name):
        return self.folder / f"{name}.git"

    def open_pulls(self):
        return [pull for pull in self.pulls if pull["state"] == "open"]

    def read_pull(self, pull):
        """An open request follows its branch, and is closed when that is deleted. A closed one stays as it was."""
        if pull["state"] == "open":
            bare = self.bare(pull["base"]["repo"]["full_name"])
            tip = git(bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{pull['head']['ref']}")
            if not tip:
                pull["state"] = "closed"
            elif tip != pull["head"]["sha"]:
                git(bare, "update-ref", f"refs/pull/{pull['number']}/head", tip)
                pull["head"]["sha"] = tip
        return pull

    def merge(self, pull, method, *, delete=True):
        """Press the merge button. Return False, as GitHub would refuse, if git finds a conflict."""
        reviewer = Reviewer(self.bare(pull["base"]["repo"]["full_name"]))
        if self.read_pull(pull)["state"] != "open":
            return False
        if merged := reviewer.merge(pull["head"]["ref"], method, delete=delete):
            pull.update(state="closed", merged_at="2027-01-05T10:30:00Z", merge_commit_sha=merged)
        return bool(merged)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def _reply(self, status, headers, body):
        if not isinstance(body, bytes):
            headers, body = {"Content-Type": "application/json", **headers}, json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def do_GET(self):
        kind, _, secret = self.headers.get("Authorization", "").partition(" ")
        secret = base64.b64decode(secret).decode().partition(":")[2] if kind == "Basic" else secret
        self.server.requests.append((self.command, self.path, secret))
        serve = self._api if self.path.startswith("/api/v3/") else self._git
        self._reply(*serve(secret, self._body()))

    do_POST = do_PATCH = do_GET

    def _pulls(self, name, number, query, body):
        server = self.server
        if number and int(number) > len(server.pulls):
            return 404, {}, {"message": "Not Found"}
        if number:
            pull = server.read_pull(server.pulls[int(number) - 1])
            pull.update(json.loads(body or "{}"))
            return 200, {}, pull
        if self.command == "GET":
            wanted = dict(parse_qsl(query))
            pulls = (server.read_pull(pull) for pull in server.pulls[::-1] if pull["head"]["label"] == wanted["head"])
            return 200, {}, [pull for pull in pulls if wanted.get("state", "open") in ("all", pull["state"])]
        if not server.repositories[name].get("may_open_pulls", True):
            return 403, {}, {"message": "Resource not accessible by personal access token"}
        wanted, number = json.loads(body), len(server.pulls) + 1
        label = f"{name.partition('/')[0]}:{wanted['head']}"
        if any(pull["head"]["label"] == label for pull in server.open_pulls()):
            errors = [{"code": "custom", "message": f"A pull request already exists for {label}."}]
            return 422, {}, {"message": "Validation Failed", "errors": errors}
        if not git(server.bare(name), "rev-list", f"{wanted['base']}..{wanted['head']}"):
            return 422, {}, {"message": "Validation Failed", "errors": [{"code": "custom", "message": "No commits"}]}
        pull = wanted | {
            "number": number,
            "url": f"{server.url}/api/v3/repos/{name}/pulls/{number}",
            "state": "open",
            "head": {"label": label, "ref": wanted["head"], "sha": None},
            "base": {"ref": wanted["base"], "repo": {"full_name": name}},
            "merged_at": None,
            "merge_commit_sha": "f" * 40,  # a test merge
        }
        server.pulls.append(pull)
        return 201, {}, server.read_pull(pull)

    def _api(self, secret, body):
        server, path = self.server, self.path.removeprefix("/api/v3")
        name = path.removeprefix("/repos/")
        if server.failure:
            return server.failure
        if secret not in ("", server.token):
            return 401, {}, {"message": "Bad credentials"}
        if secret and (pulls := re.fullmatch(r"(.+)/pulls(?:/(\d+))?(?:\?(.*))?", name)):
            return self._pulls(*pulls.groups(), body)
        if name in server.moved:
            return 301, {"Location": f"{server.url}/api/v3/repos/{server.moved[name]}"}, {"message": "Moved"}
        if (facts := server.repositories.get(name)) and (secret or not facts["private"]):
            return 200, {}, facts | {"url": server.url + self.path}
        if path == "/user" and secret:
            return 200, {}, {"login": LOGIN}
        if path == f"/orgs/{ORGANISATION}":
            return 200, {}, {"login": ORGANISATION, "url": server.url + self.path}
        if self.command == "POST" and secret and path in ("/user/repos", f"/orgs/{ORGANISATION}/repos"):
            wanted = json.loads(body)
            name = f"{LOGIN if path == '/user/repos' else ORGANISATION}/{wanted['name']}"
            if server.bare(name).exists():
                errors = [{"field": "name", "code": "custom", "message": "name already exists on this account"}]
                return 422, {}, {"message": "Repository creation failed.", "errors": errors}
            server.add(name, private=wanted.get("private", False))
            return 201, {}, server.repositories[name] | {"url": f"{server.url}/api/v3/repos/{name}"}
        return 404, {}, {"message": "Not Found"}

    def _git(self, secret, body):
        server = self.server
        name = re.sub(r"^/|\.git/.*", "", self.path)
        if name in server.moved:
            return 301, {"Location": server.moved[name] + self.path}, b""
        facts = server.repositories.get(name)
        if secret != server.token and (not facts or facts["private"] or "receive-pack" in self.path):
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b"Invalid username or token.\n"
        if not facts:
            return 404, {"Content-Type": "text/plain"}, b"Repository not found.\n"
        path, _, query = self.path.partition("?")
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": LOGIN,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=environment, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, content


@contextlib.contextmanager
def serving(folder):
    with FakeGitHub(folder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def signed_in(folder, monkeypatch):
    """A server that okfkit takes for the user's GitHub, with its token in the environment."""
    with serving(folder) as server:
        monkeypatch.setenv("GITHUB_SERVER_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
