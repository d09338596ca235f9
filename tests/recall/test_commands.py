import json

from tests.support.recall import ABOUT_PRICE, PRICE
from tests.support.vaults import okfkit, topic_text, write


def test_match_prints_what_an_agent_would_get_or_nothing(vault):
    write(vault, "a.md", PRICE)
    answer = okfkit("match", ABOUT_PRICE, "--json", vault=vault).json
    assert [(hit["id"], hit["reasons"]) for hit in answer["injected"]] == [("a", ["matched price, stale"])]
    assert okfkit("match", "-", input=ABOUT_PRICE, vault=vault).stdout == answer["text"] + "\n"
    assert okfkit("match", "good", "morning", vault=vault).stdout == ""
    assert okfkit("stats", "--json", vault=vault).json["turns"] == 0


def test_a_batch_is_stateless_and_keeps_in_step_past_a_bad_line(vault):
    write(vault, "a.md", PRICE)
    line = json.dumps({"text": ABOUT_PRICE + "\ud800"})
    done = okfkit("match", "--batch", input=f'\ufeff{line}\r\n\n{{"text": 1}}\n{line}', vault=vault, status=1)
    first, bad, last = map(json.loads, done.stdout.splitlines())
    assert first == last
    assert first["injected"]
    assert bad["error"].startswith("Line 3 ")


def test_endless_input_is_refused(vault):
    for form in ("-", "--batch"):
        assert (
            "over 20,000,000 characters" in okfkit("match", form, input="x" * 20_000_001, vault=vault, status=2).stderr
        )


def test_explain_shows_fields_the_gate_and_what_was_hidden(vault):
    write(vault, "a.md", PRICE)
    write(vault, "old.md", topic_text(title="Stale price", status="deprecated"))
    write(vault, "theirs.md", topic_text(title="Stale price", project="blog"))
    text = okfkit("match", "--explain", ABOUT_PRICE, vault=vault).stdout
    for expected in (
        "a: injected",
        "triggers: ",
        "gate: ",
        "old: hidden: deprecated",
        "theirs: hidden: belongs to blog",
    ):
        assert expected in text
    assert "(id: theirs)" in okfkit("match", "--project", "blog", ABOUT_PRICE, vault=vault).stdout


def test_search(vault):
    write(vault, "a.md", PRICE)
    assert (
        okfkit("search", "minutes", vault=vault).stdout
        == "Price cache expiry  a\n  Prices stay cached for ten minutes.\n"
    )
    [result] = json.loads(okfkit("search", "--batch", input='{"text": "redis"}', vault=vault).stdout)["results"]
    assert (result["id"], result["title"]) == ("a", "Price cache expiry")
    assert "Give either TEXT" in okfkit("search", vault=vault, status=2).stderr
