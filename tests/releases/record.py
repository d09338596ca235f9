"""Uses okfkit 0.1.0 in an empty home folder, and packs all that it stores there for `test_first_release.py`.

    python -m tests.releases.record PYTHON

PYTHON belongs to a virtual environment that has 0.1.0 installed. This needs Linux.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from tests.releases.archive import pack, placeholders
from tests.support.dsh import checkout
from tests.support.models import ModelServer, probabilities
from tests.support.predecessors import ltm_export, memory
from tests.support.vaults import git, topic_text, write

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
EXAMPLE_TOKEN = "ghp_" + "Zx8Kq2Lm9Rt4" * 3
SHARED_SETTINGS = {"notes.stale_days": "36500", "notes.ignore": "Archive/", "recall.top_k": "3"}
OWN_SETTINGS = {
    "agents.memory_tools": "true",
    "model.name": "scripted",
    "distill.every_turns": "0",
    "distill.on_session_end": "false",
    "consolidate.cadence": "off",
    "recall.search_limit": "7",
}
# The release's own answers to these are kept in `answers.json`.
QUESTIONS = ("list", "list --deleted", "history price-cache", "conflicts", "review", "undo --list", "stats")
KILLED_PULL = """
import os, sys
from okfkit.__main__ import main
size = os.path.getsize("Work/a.md")
sys.addaudithook(lambda event, args: os.path.getsize("Work/a.md") != size and os._exit(9))
main()
"""
INSTALL_SERVICES = """
import sys
from okfkit.app.service import install_service
from okfkit.vault.root import open_vault
for platform in ("linux", "darwin", "win32"):
    install_service(open_vault(sys.argv[1]), platform)
"""


class Recorder:
    """Runs the release as one user, who has a home folder and a second device. The second is not packed."""

    def __init__(self, python, scratch, model):
        self.python, self.scratch, self.model = python, scratch, model
        self.home = scratch / "home"
        self.notes = self.home / "Notes"

    def run(self, *args, input="", status=(0, 1)):
        done = subprocess.run([self.python, "-P", *map(str, args)], input=input, capture_output=True, encoding="utf-8")
        assert done.returncode in status, (args, done.stdout, done.stderr)
        return done.stdout

    def okfkit(self, *args, input=""):
        return self.run("-m", "okfkit", *args, input=input)

    def save(self, id, title, conclusion, *options):
        self.okfkit("save", "--id", id, "--title", title, "--conclusion", conclusion, *options)

    def init(self, name, *options):
        remote = self.home / f"{name}.git"
        git(self.home, "init", "--quiet", "--bare", remote)
        self.okfkit("init", self.home / name, "--remote", remote, *options)

    def push_from_other_device(self, name, files):
        git(self.scratch, "clone", "--quiet", self.home / f"{name}.git", name)
        for path, text in files.items():
            write(self.scratch / name, path, text)
        git(self.scratch / name, "commit", "--quiet", "--all", "--message", "Edit on the desk")
        git(self.scratch / name, "push", "--quiet")

    def set_up(self):
        write(self.notes, "Diary/monday.md", "Private words of Monday.\n")
        write(self.notes, "Archive/salary.md", topic_text("The salary bands are hidden.", title="Salary bands"))
        write(self.notes, "plan.md", "We open in May.\n")
        self.okfkit("config", "set", "device", "old-laptop")  # first, or commits would hold this machine's name
        self.init("Notes", "--exclude", "Diary")
        for key, value in SHARED_SETTINGS.items():
            self.okfkit("config", "set", "--shared", key, value)
        for key, value in (OWN_SETTINGS | {"model.url": self.model.url}).items():
            self.okfkit("config", "set", key, value)

    def write_topics(self):
        self.save("cache", "Price cache expiry", "Prices stay cached for five minutes.", "--trigger", "stale price")
        self.okfkit("save", "--id", "cache", "--conclusion", "Prices stay cached for ten minutes.", "--reason", "Load.")
        self.okfkit("move", "cache", "price-cache")
        self.save(
            "退款流程", "退款流程", "退款在三个工作日内原路退回。", "--trigger", "退款多久到账", "--tag", "billing"
        )
        self.save("deploys", "Deploy schedule", "The shop deploys on Tuesdays.", "--project", self.home / "shop")
        self.save("celery", "Celery queue", "Background jobs run on Celery.")
        self.okfkit("forget", "celery")
        memories = [memory(1, "Invoices are numbered by year."), memory(2, "Parcels leave the depot at noon.")]
        self.okfkit("import", ltm_export(self.home / "ltm.json", memories))
        self.okfkit("forget", next(self.notes.glob("topics/parcels*")).stem)
        self.okfkit("export", "--out", self.home / "export.json")

    def distill(self, remark, operation):
        self.okfkit("observe", "--global", "--kind", "decision", remark)
        self.model.script = lambda request: {
            "ops": [operation | {"reason": "It was decided.", "observed_ids": [request.data["observations"][0]["id"]]}]
        }
        self.okfkit("distill")

    def curate(self):
        """Leave a run that can be undone, a proposal for a person's topic, and an observation in the queue."""
        backups = "Backups are kept for a month."
        self.distill(backups, {"op": "create", "title": "Backup retention", "conclusion": backups})
        prices = "Prices stay cached for one hour."
        self.distill(
            f"Price cache expiry: {prices}", {"op": "update", "id": "topics/price-cache", "conclusion": prices}
        )
        self.okfkit("observe", "--global", "--kind", "constraint", "Coupons cannot be combined.")

    def install(self):
        write(self.home, ".claude/settings.json", '{"model": "opus"}\n')
        bundles = {"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "dsh-ltm"]}}}
        write(self.home, ".dsh/profiles/old/package.json", json.dumps(bundles))
        self.okfkit("install", "claude-code")
        self.okfkit("install", "dsh", "--replace")
        self.run("-c", INSTALL_SERVICES, self.notes, status=[0])

    def converse(self):
        """Have a session be shown a topic, with System One's second opinion, and open it."""

        async def open_topic():
            arguments = ["-P", "-m", "okfkit", "mcp"]
            async with Client(StdioServerParameters(command=self.python, args=arguments, env=dict(os.environ))) as mcp:
                assert not (await mcp.call_tool("topic_open", {"slug": "price-cache"})).is_error

        self.model.script = lambda request: probabilities(**dict.fromkeys(request.body["questions"], 0.9))
        self.okfkit("config", "set", "jev.url", self.model.url)
        self.okfkit("config", "set", "jev.enabled", "true")
        self.okfkit("config", "set", "observe.auto", "false")
        prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "what is the price cache expiry?"}
        for event in (prompt, {"hook_event_name": "Stop", "last_assistant_message": "Ten minutes."}):
            self.okfkit("hook", input=json.dumps(event | {"session_id": "before", "cwd": str(self.home)}))
        time.sleep(10)  # for the worker that the hook has started
        self.okfkit("config", "unset", "jev.enabled")
        anyio.run(open_topic)

    def sync(self):
        """Leave a conflict, an allowed secret, a held one, a commit whose push failed, and an uncommitted edit."""
        write(self.notes, "Example keys.md", f"A token looks like {EXAMPLE_TOKEN}.\n")
        self.okfkit("sync")
        self.okfkit("allow", "Example keys.md")
        self.okfkit("sync")
        self.push_from_other_device("Notes", {"plan.md": "We open in June.\n"})
        write(self.notes, "plan.md", "We open in July.\n")
        write(self.notes, "Real keys.md", f"Ours is {EXAMPLE_TOKEN[:4]}{EXAMPLE_TOKEN[:3:-1]}.\n")
        self.okfkit("sync")
        with subprocess.Popen([self.python, "-P", "-m", "okfkit", "watch"], stdout=subprocess.PIPE) as watcher:
            watcher.stdout.readline()
            time.sleep(3)
            watcher.terminate()
        self.save("unpushed", "Office plants", "The ferns are watered on Fridays.")
        away = (self.home / "Notes.git").rename(self.scratch / "away")
        self.okfkit("sync")
        away.rename(self.home / "Notes.git")
        write(self.notes, "draft.md", "Typed just before the upgrade.\n")

    def kill_a_pull(self):
        """Leave a second vault with one of two notes pulled."""
        for name in ("a.md", "b.md"):
            write(self.home, f"Work/{name}", f"The old text of {name}.\n")
        self.init("Work")
        self.okfkit("--vault", self.home / "Work", "sync")
        self.push_from_other_device("Work", {name: f"The newer text of {name}.\n" for name in ("a.md", "b.md")})
        self.run("-c", KILLED_PULL, "--vault", self.home / "Work", "sync", status=[9])
        assert (self.home / "Work/.git/okfkit/journal.json").exists()

    def use_a_cloud_drive(self):
        """Leave a third vault, whose history is in the state folder."""
        self.okfkit("init", root := self.home / "Dropbox/Ideas")
        self.okfkit("--vault", root, "save", "--id", "tea", "--conclusion", "We will sell green tea.")
        self.okfkit("--vault", root, "save", "--id", "tea", "--conclusion", "We will sell black tea.")
        assert (root / ".git").is_file()

    def record(self):
        steps = self.set_up, self.write_topics, self.curate, self.converse, self.install, self.sync
        for step in (*steps, self.kill_a_pull, self.use_a_cloud_drive):
            step()
        answers = {line: json.loads(self.okfkit(*line.split(), "--json")) for line in (*QUESTIONS, "config list")}
        write(self.home, "answers.json", json.dumps(answers | {"time": time.time()}, ensure_ascii=False, indent=1))
        shutil.rmtree(self.home / ".cache/okfkit/jieba", ignore_errors=True)  # 9 MB, and written by jieba itself
        package = self.run("-c", "import okfkit; print(okfkit.__path__[0])").strip()
        values = placeholders(self.home, self.python, package, self.model.url)
        pack(self.home, ARCHIVE, values | {"@PATH@": os.environ["PATH"]})


def main():
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        scratch = Path(folder).resolve()
        identity = "[user]\nname = Test\nemail = test@example.com\n"
        home = write(scratch, "home/.gitconfig", f"{identity}[init]\ndefaultBranch = main\ntemplateDir =\n").parent
        for manager in ("systemctl", "launchctl", "schtasks", "reg"):
            write(scratch, f"bin/{manager}", "#!/bin/sh\n").chmod(0o755)
        path = f"{scratch / 'bin'}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()
        os.environ.update(HOME=str(home), PATH=path, LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
        checkout(home / "shop")
        python = os.path.abspath(sys.argv[1])
        with contextlib.chdir(home):
            Recorder(python, scratch, model).record()


if __name__ == "__main__":
    main()
