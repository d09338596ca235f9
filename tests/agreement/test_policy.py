"""Every way of asking for topics gives the same answer about projects, tags and staleness."""

import pytest

import okfkit
from okfkit.base.projects import project_called
from okfkit.curation.jobs.consolidate import find_clusters
from okfkit.memory.caller import Caller, ScopeMismatch
from okfkit.memory.fields import Fields
from okfkit.memory.lifecycle import reassign
from okfkit.memory.merge import merge
from okfkit.memory.save import save
from okfkit.reports.health import aged_topics
from okfkit.vault.cache import Cache
from okfkit.vault.topic import digest_of
from tests.support.vaults import git, topic_text, write
from tests.support.vaults import okfkit as run

# Each topic has a subject of its own, so a prompt about it recalls it wherever it is visible.
TOPICS = {
    "full": ("Redis eviction policy", "github.com/acme/shop"),
    "owner": ("Invoice numbering scheme", "acme/shop"),
    "short": ("Kafka partition rebalancing", "Shop"),
    "rival": ("Terraform state locking", "github.com/rival/shop"),
    "both": ("Postgres vacuum schedule", ["blog", "git@github.com:acme/shop.git"]),
    "blog": ("Sitemap pagination rules", "blog"),
    "global": ("Docker layer caching", None),
}


@pytest.fixture
def root(vault):
    for id, (title, project) in TOPICS.items():
        write(vault, f"{id}.md", topic_text(f"{title} is settled.", title=title, triggers=[title], project=project))
    return vault.root


def answers(root, project):
    """Return the ids that list, search and match give for this project."""
    recalled = (okfkit.match(title, vault=root, project=project).injected for title, _ in TOPICS.values())
    return [
        {topic.id for topic in okfkit.topics(vault=root, project=project)},
        {result.id for result in okfkit.search("settled", vault=root, project=project, limit=20)},
        {hit.id for hits in recalled for hit in hits},
    ]


@pytest.mark.parametrize(
    ("project", "expected"),
    [
        ("shop", "full owner short rival both global"),
        ("acme/shop", "full owner short both global"),
        ("https://github.com/Acme/shop.git", "full owner short both global"),
        ("blog", "both blog global"),
        ("hop", "global"),
        ("", "global"),
    ],
)
def test_list_search_and_match_agree_on_a_name(root, project, expected):
    assert answers(root, project) == [set(expected.split())] * 3


@pytest.mark.parametrize(
    ("remote", "expected"),
    [("git@github.com:acme/shop.git", "full owner short both global"), (None, "short global")],
)
def test_list_search_and_match_agree_on_a_checkout(root, tmp_path, remote, expected):
    git(tmp_path, "init", "--quiet", "shop")
    if remote:
        git(tmp_path / "shop", "remote", "add", "origin", remote)
    assert answers(root, tmp_path / "shop") == [set(expected.split())] * 3


@pytest.mark.parametrize(("tag", "expected"), [("cafe", "a b"), ("#CAFÉ/menu", "b"), ("缓存", "b"), ("caf", "")])
def test_list_and_search_agree_on_tags(vault, tag, expected):
    write(vault, "a.md", topic_text(tags=["Café"]))
    write(vault, "b.md", topic_text(tags=["cafe/Menu", "緩存"]))
    listed = sorted(topic.id for topic in okfkit.topics(vault=vault.root, tags=tag))
    found = sorted(result.id for result in okfkit.search("prices", vault=vault.root, tags=tag))
    assert listed == found == expected.split()


def test_health_list_and_search_agree_on_stale_topics(vault):
    stamp = {"by": "model", "at": "2020-01-01T00:00:00Z", "x-digest": digest_of("Prices are old.")}
    write(vault, "stamped.md", topic_text("Prices are old.", generated=stamp))
    write(vault, "retired.md", topic_text("Prices are old.", generated=stamp, status="deprecated"))
    write(vault, "edited.md", topic_text("Prices were edited by hand.", generated=stamp))
    git(vault.root, "add", ".")
    git(vault.root, "commit", "--message", "Add")
    assert [topic["id"] for topic in run("list", "--stale", "--json", vault=vault).json["topics"]] == ["stamped"]
    assert [result.id for result in okfkit.search("prices", vault=vault.root, stale=True)] == ["stamped"]
    with Cache(vault) as cache:
        cache.refresh()
        assert aged_topics(cache) == ["stamped.md"]


def projects(root, id):
    [topic] = (topic for topic in okfkit.topics(vault=root) if topic.id == id)
    assert topic.project == (*topic.projects, "")[0]
    return list(topic.projects)


def test_a_topic_of_several_projects_keeps_them(vault):
    id = okfkit.save(vault=vault.root, title="Queue", conclusion="We use SQS.", project=["blog", "shop"]).id
    assert not okfkit.validate(vault=vault.root).findings
    assert okfkit.save(vault=vault.root, title="Queue", conclusion="We use SQS.", project="shop").action == "duplicate"
    write(vault, "other.md", topic_text(project="shop"))
    with Cache(vault) as cache:
        agent = Caller("dsh", project_called("shop"))
        save(cache, agent, Fields(conclusion="We use Kafka.", project="shop"), id)
        assert projects(vault.root, id) == ["blog", "shop"]
        for survivor, other in ((id, "other"), ("other", id)):
            with pytest.raises(ScopeMismatch):
                merge(cache, agent, survivor, [other])
        reassign(cache, Caller(), "shop", "store")
        assert projects(vault.root, id) == ["blog", "store"]
        save(cache, Caller(), Fields(project="blog"), id)
        assert projects(vault.root, id) == ["blog"]


def test_curation_groups_only_topics_of_the_same_projects(vault):
    for id, project in {"a": ["blog", "acme/shop"], "b": ["github.com/acme/shop", "blog"], "c": "blog"}.items():
        write(vault, f"{id}.md", topic_text(title="Price cache expiry", project=project))
    [cluster] = find_clusters(okfkit.topics(vault=vault.root))
    assert [topic.id for topic in cluster.topics] == ["a", "b"]


@pytest.mark.parametrize("folder", ["topics", "Topics"])
def test_the_topics_folder_counts_in_any_letter_case(vault, folder):
    write(vault, f"{folder}/one.md", topic_text(title="One"))
    write(vault, f"{folder}/two.md", topic_text(title="Two"))
    write(vault, f"{folder}/untyped.md", "Prices stay cached.\n")
    findings = run("validate", "--json", vault=vault, status=1).json["findings"]
    assert [finding["path"] for finding in findings if finding["severity"] == "error"] == [f"{folder}/untyped.md"]
    assert f"{folder}/untyped" in run("export", vault=vault).stdout
    assert "okfkit adopt" not in run("status", vault=vault, status=None).stdout
    assert "--keep-note" not in run("forget", "one", vault=vault).stdout
