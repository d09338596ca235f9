"""No English that a person reads stands in the code outside `_()`, `N_()` and `ngettext()`."""

import ast
import re

from okfkit.locale.messages import marked_texts

# English by design, as `module` or `module:name`, where the name is that of a function, class or constant.
ENGLISH = {}
SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|CREATE|DROP|ALTER|PRAGMA|BEGIN|WHERE|FROM|JOIN|GROUP|AND|NOT)\b")
COMMAND = re.compile(r"`?(okfkit|git) [a-z-]+( [a-z-]+)*( |$)(?![^{]*\.$)")
PROSE = re.compile(
    r"(?<![^\s(])([A-Za-z]+,? [a-z]+,? [a-z]+\b|[A-Z][a-z]+ ([a-z]+\b|\{\})|[A-Z][a-z]+[.:?]( |$)|\{\} [a-z]+ [a-z]+\b)"
)
# In what these calls show, even one word counts.
SHOWING = {
    "say",
    "click.echo",
    "click.confirm",
    "click.prompt",
    "click.UsageError",
    "OkfError",
    "print_table",
    "progress_bar",
}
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
        if name.startswith("re."):
            return
        shown = name in SHOWING
    elif isinstance(node, ast.keyword | ast.Subscript | ast.Compare):
        shown = False
    for child in children:
        yield from english_in(child, shown)


def untranslated(module):
    """Yield each English text of a module, with the name that its statement defines."""
    for statement in module.body:
        name = getattr(statement, "name", None) or ast.unparse(statement).split()[0].rstrip(":")
        yield from ((name, node) for node in english_in(statement))
