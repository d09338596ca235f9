"""Make an Obsidian vault an AI agent's long-term memory.

The functions named here are the library's API. They load on first use, since every prompt hook imports this package.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from okfkit.library import OkfError, match, save, search, sync, topics, validate

__all__ = ["OkfError", "match", "save", "search", "sync", "topics", "validate"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'okfkit' has no attribute {name!r}")
    from okfkit import library

    return getattr(library, name)


def __dir__() -> list[str]:
    return __all__
