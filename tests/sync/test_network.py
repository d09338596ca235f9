"""Proxies, certificates and size limits between git and the server."""

import shutil
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

import pytest

from okfkit_sync.remote.errors import refusal
from tests.support.github import FakeGitHub, _Handler, serving, signed_in
from tests.support.vaults import git, write


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def check_private_and_public(laptop, server):
    laptop.git("remote", "set-url", "origin", server.add("acme/closed"))
    laptop.sync()
    laptop.git("remote", "set-url", "origin", server.add("acme/open", private=False))
    assert laptop.sync("blocked").problem == "public"
    assert git(server.bare("acme/open"), "for-each-ref") == ""


class Proxy(_Handler):
    """Answers for the server that it stands in front of."""

    def do_GET(self):
        self.path = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        super().do_GET()

    do_POST = do_GET


@pytest.mark.parametrize("api_works", [True, False])
@pytest.mark.parametrize("key", ["http.proxy", "http.{url}.proxy", "remote.origin.proxy"])
def test_the_public_check_uses_gits_proxy(devices, monkeypatch, key, api_works):
    laptop = devices.first({"a.md": "A."})
    with serving(devices.folder / "github") as server, serving(devices.folder / "unused") as direct:
        server.RequestHandlerClass, server.failure = Proxy, None if api_works else (500, {}, {})
        laptop.git("config", key.format(url=direct.url), server.url)
        server.url = direct.url
        monkeypatch.setenv("GITHUB_SERVER_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        check_private_and_public(laptop, server)
        assert direct.requests == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes a certificate with openssl")
@pytest.mark.parametrize("api_works", [True, False])
def test_an_unknown_certificate_blocks_until_git_is_told_to_trust_it(devices, monkeypatch, home, api_works):
    laptop = devices.first({"a.md": "A."})
    subject = (
        "-subj",
        "/CN=127.0.0.1",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-addext",
        "basicConstraints=CA:true",
    )
    files = ("-newkey", "rsa:2048", "-nodes", "-keyout", home / "key.pem", "-out", home / "ca.pem")
    config = write(home, "openssl.cnf", "[req]\ndistinguished_name = none\n[none]\n")  # on Windows it may have none
    subprocess.run(["openssl", "req", "-x509", "-config", config, *subject, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(home / "ca.pem", home / "key.pem")
    with FakeGitHub(devices.folder / "github") as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.failure = server.url.replace("http:", "https:"), None if api_works else (500, {}, {})
        monkeypatch.setenv("GITHUB_SERVER_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            laptop.git("remote", "set-url", "origin", server.add("acme/notes"))
            status = laptop.sync("blocked")
            assert status.problem == "certificate" and "http.sslCAInfo" in status.hint
            laptop.git("config", "http.sslCAInfo", "~/ca.pem")
            check_private_and_public(laptop, server)
            assert any(path.startswith("/api/") for _method, path, _secret in server.requests)
        finally:
            server.shutdown()


def test_the_users_own_sign_in_does_not_make_a_private_repository_look_public(devices, monkeypatch, home):
    laptop = devices.first({"a.md": "A."})
    with signed_in(devices.folder / "github", monkeypatch) as server:
        monkeypatch.delenv("GITHUB_TOKEN")
        (home / ".netrc").write_text(f"machine 127.0.0.1 login writer password {server.token}\n")
        for place in ("--global", "--local"):
            laptop.git("config", place, "credential.helper", f"!printf 'username=a\\npassword={server.token}\\n' #")
        check_private_and_public(laptop, server)


def test_a_push_that_is_too_large_is_blocked_and_not_offline(devices, monkeypatch):
    class Limited(_Handler):
        def do_POST(self):
            if not self.path.endswith("git-receive-pack"):
                return self.do_GET()
            self._body()
            return self._reply(413, {}, b"Too large")

    laptop = devices.first({"a.md": "A."})
    with signed_in(devices.folder / "github", monkeypatch) as server:
        server.RequestHandlerClass = Limited
        laptop.git("remote", "set-url", "origin", server.add("acme/notes"))
        status = laptop.sync("blocked")
        assert status.problem == "refused" and "too large" in status.message


@pytest.mark.parametrize(
    "cause",
    [
        "SSL certificate OpenSSL verify result: unable to get local issuer certificate (20)",
        "server certificate verification failed. CAfile: none CRLfile: none",
        "schannel: SEC_E_UNTRUSTED_ROOT (0x80090325)",
        "error setting certificate file: /missing.pem",
    ],
)
def test_each_librarys_certificate_error_is_shown_with_its_cause(cause):
    error = refusal("https://example.com/a", "main", f"fatal: unable to access 'https://example.com/a/': {cause}")
    assert error.kind == "certificate" and cause in error.message
