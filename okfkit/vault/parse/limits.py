"""Limits the size of a note. Each limit is far above real use, and bounds the time or memory that a note takes."""

NOTE_BYTES = 10_000_000
NOTE_LINES = 200_000
NOTE_BRACKETS = 100_000  # each `[` may start a link
FRONTMATTER_CHARS = 250_000
FRONTMATTER_DEPTH = 32
ALIASED_VALUES = 50_000  # what the aliases of one block may expand to
ALIASED_CHARS = 2_000_000
