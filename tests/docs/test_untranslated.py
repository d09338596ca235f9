"""No English that a person reads stands in the code outside `_()`, `N_()` and `ngettext()`."""

import ast
import re
from fnmatch import fnmatch

import pytest

from okfkit.locale.messages import marked_texts, modules

# What is English by design, and why. Each entry is a module, or a function, class or constant in it.
ENGLISH = {
    "Models read it": """
        agents/tools/* curation/llm/prompts curation/llm/replies curation/llm/system_one curation/turns:_SPEAKERS
        curation/llm/agent_command:_gemini curation/llm/endpoint:check_model curation/jobs/slow_lane:_choose
        curation/jobs/distill:_edit_for curation/jobs/distill:judgement_in curation/jobs/consolidate:_is_worth_a_call
        recall/compose recall/render recall/titles recall/wrapper vault/excerpt
    """,
    "It is a commit message or a pull request, which all devices share": """
        memory/cues:add_cues memory/fix:fix_vault memory/flow:Flow memory/history:restore memory/lifecycle
        memory/merge:merge memory/move:move memory/save memory/share:share memory/write:_write migrate/plan
        migrate/run:_subject curation/imports curation/undo:undo curation/jobs/sweep:promote_settled
        setup/adopt:adopt setup/repository:SETUP_SUBJECT vault/cache/commit_times:ADOPTION_REASON
        commit/authorship commit/messages merge/accepted merge/resolve protected_branch
    """,
    "It is written into a file that devices share or programs read": """
        curation/apply:_sources migrate/sources/claude_memory:_facts_in_index migrate/sources/decisions:_decision
        migrate/sources/topics_memory:read_old_topic reports/index_pages reports/health:health_text vault/conflicts
        vault/generated setup/vault_folder:_IGNORE_HEADING setup/vault_folder:settings_text hosts/dsh:_NEW_FILE
        hosts/install:_PLUGIN_TEXT watch/service:_unit
    """,
    "It is matched against text, or is the output of another program": """
        recall/text/wordlists hosts/table base/database:is_damage setup/probe:_for_a_new_remote git/transport:fetch
        watch/service:_check_can_sync commit/hooks:_NO_FRAMEWORK remote/errors:_OFFLINE remote/errors:_CAUSES
    """,
    "It is a key, or code for another program": """
        cli/main:_is_repeatable cli/main:run curation/run:_SHOWN recall/explain:_HIDDEN recall/view:View
        reports/why:_CAUSES vault/parse/reader:_property_link migrate/sources/ltm:_COLUMNS
        remote/credentials:_ASK_OWN_HELPERS
    """,
    "The error is caught and not shown": "merge/text:_merge_key cli/worker",
}
SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|CREATE|DROP|ALTER|PRAGMA|BEGIN|WHERE|FROM|JOIN|GROUP|AND|NOT)\b")
INTERNAL_ERRORS = {"AttributeError", "OSError", "damage"}  # `explain` has its own words for them
COMMAND = re.compile(r"Bearer |`?(okfkit|git) [a-z-]+( [a-z-]+)*( |$)(?![^{]*\.$)")
PROSE = re.compile(
    r"""(?x) (?<![^\s(]) (
        [A-Za-z]+,?\ [a-z]+,?\ [a-z]+\b     # three words
        | \{\}\ [a-z]+\ [a-z]+\b            # a field and two words
        | [A-Z][a-z]+\ ([a-z]+\b|\{\})      # the start of a sentence
        | [A-Z][a-z]+[.:?](\ |$)            # a sentence of one word
    )"""
)
# In what these calls show, even one word counts.
SHOWING = re.compile(r"say|print_table|step|counted|OkfError|click\.(echo|confirm|prompt|UsageError)")
WORD = re.compile(r"(?<![^\s(])[A-Za-z]{2,}(?![^\s).,:?])")


def text_of(node):
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)


def english_in(node, shown=False):
    """Yield the English texts below `node` that are not messages of the catalogue."""
    if isinstance(node, ast.Expr) and text_of(node.value):  # a docstring
        return
    if text := text_of(node):
        words = re.sub(r"`[^`]+`", "{}", text)
        if (WORD if shown else PROSE).search(words) and not SQL.search(text) and not COMMAND.match(text):
            yield node
        children = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.FormattedValue)]
    else:
        children = [child for child in ast.iter_child_nodes(node) if child not in marked_texts(node)]
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        if name.startswith("re.") or name in INTERNAL_ERRORS:
            return
        shown = bool(SHOWING.fullmatch(name))
    elif isinstance(node, ast.keyword | ast.Subscript | ast.Compare):
        shown = False
    for child in children:
        yield from english_in(child, shown)


def untranslated(module):
    """Yield each English text of a module, with the name that its statement defines."""
    for statement in module.body:
        name = getattr(statement, "name", None) or ast.unparse(statement).split()[0].rstrip(":")
        yield from ((name, node) for node in english_in(statement))


def test_all_english_in_the_code_is_marked_for_translation_or_has_a_reason():
    entries = [entry for listed in ENGLISH.values() for entry in listed.split()]
    unused, found = set(entries), []
    for path, module in modules():
        short = re.sub(r"^(\w+/)?okfkit\w*/|\.py$", "", path)
        for name, node in untranslated(module):
            fitting = {entry for entry in entries if fnmatch(short, entry) or entry == f"{short}:{name}"}
            unused -= fitting
            if not fitting:
                found.append(f"{path}:{node.lineno}: {text_of(node)!r}")
    assert not found, "Wrap these in _():\n" + "\n".join(found)
    assert not unused, "Take these out of ENGLISH."


def test_nothing_is_translated_before_the_language_is_known_or_after_its_fields_are_filled():
    for path, module in modules():
        bodies = [part for node in ast.walk(module) if isinstance(node, ast.FunctionDef) for part in node.body]
        bodies += [node.body for node in ast.walk(module) if isinstance(node, ast.Lambda)]
        later = {node for body in bodies for node in ast.walk(body)}
        for node in ast.walk(module):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("_", "ngettext"):
                assert node in later, f"{path}:{node.lineno} runs at import; use N_"
                assert not isinstance(node.args[0], ast.JoinedStr), f"{path}:{node.lineno} needs `format`"


@pytest.mark.parametrize(
    ("code", "is_found"),
    [
        ('hint = "Try again."', True),
        ('line = f"{path} is too large"', True),
        ('print_table(["source", _("line")], rows)', True),
        ('raise OkfError(_("No vault found."), f"Create {folder}.")', True),
        ('say(_("Saved {id}.").format(id=id), fg="green")', False),
        ('db.execute("SELECT path FROM files WHERE name is not null")', False),
    ],
)
def test_the_search_for_english_tells_messages_from_code(code, is_found):
    assert bool(list(untranslated(ast.parse(code)))) == is_found
