"""A read-only check-up of the memory and of what keeps it running. Its report holds no note text."""
