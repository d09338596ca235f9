"""Finds the messages in the code, and brings the Chinese catalogue in line with them: `make messages`."""

import ast
from collections.abc import Iterator
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po

PROJECT = Path(__file__).parents[2]
CATALOGUE = PROJECT / "okfkit/locale/zh/LC_MESSAGES/okfkit.po"


def modules() -> Iterator[tuple[str, ast.Module]]:
    """Yield the path and the syntax tree of each module of the three packages."""
    for folder in ("okfkit", "sync", "validators"):
        for file in sorted((PROJECT / folder).rglob("*.py")):
            yield file.relative_to(PROJECT).as_posix(), ast.parse(file.read_bytes())


def _shown_paragraphs(function: ast.FunctionDef) -> list[str]:
    """Return the paragraphs of a rule's or a command's docstring, each on one line, without the examples."""
    decorators = [ast.unparse(call.func) for call in function.decorator_list if isinstance(call, ast.Call)]
    if not any(name == "rule" or name.endswith((".command", ".group")) for name in decorators):
        return []
    paragraphs = (ast.get_docstring(function) or "").split("\n\n")
    return [" ".join(text.split()) for text in paragraphs if text and not text.startswith("\b")]


def marked_texts(node: ast.AST) -> list[ast.Constant]:
    """Return the text that this node marks for translation, or its singular and plural, or nothing."""
    match node:
        case ast.Call(ast.Name("_" | "N_"), [ast.Constant() as text]) | ast.keyword("help", ast.Constant() as text):
            return [text]
        case ast.Call(ast.Name("setting" | "CommandEntry"), [_, ast.Constant() as description]):
            return [description]
        case ast.Call(ast.Name("ngettext"), [ast.Constant() as singular, ast.Constant() as plural, _]):
            return [singular, plural]
    return []


def _messages_in(module: ast.Module) -> Iterator[str | tuple[str, str]]:
    """Yield each message, or its singular and plural. Babel's extractor would miss docstrings and f-strings."""
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            yield from _shown_paragraphs(node)
        elif texts := tuple(str(constant.value) for constant in marked_texts(node)):
            yield (texts[0], texts[1]) if texts[1:] else texts[0]


def messages_in_code() -> set[str | tuple[str, str]]:
    """Return the messages of all three packages."""
    return {message for _path, module in modules() for message in _messages_in(module)}


def update_catalogue() -> None:
    """Add the new messages to the catalogue, untranslated, and remove those that the code no longer has."""
    template = Catalog()
    for message in messages_in_code():
        template.add(message)
    with CATALOGUE.open("rb") as file:
        catalogue = read_po(file)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    with CATALOGUE.open("wb") as file:
        write_po(file, catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)


if __name__ == "__main__":
    update_catalogue()
