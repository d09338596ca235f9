"""How large a note may be. Each limit is far above real use, and bounds the time or memory that one note can take."""

NOTE_BYTES = 10_000_000
NOTE_LINES = 200_000
NOTE_BRACKETS = 100_000  # each `[` may start a link, and the work on one can reach to the end of its paragraph
FRONTMATTER_CHARS = 250_000
FRONTMATTER_DEPTH = 32
ALIASED_VALUES = 50_000  # what the aliases of one block may expand to
ALIASED_CHARS = 2_000_000
