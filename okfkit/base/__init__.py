"""Settings, user folders, databases, errors, secret patterns and project ids.

Every prompt hook starts a new interpreter and imports much of `base`, `vault` and `recall`. That is why these packages
use `os.path` and `NamedTuple` rather than `pathlib` and `dataclasses`, and import rarely needed things late.
"""
