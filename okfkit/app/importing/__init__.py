"""Moving in from dsh-topics-memory, dsh-ltm, dsh-memory or an export: read and check, plan, then write."""
