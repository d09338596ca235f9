"""The rules of OKF and Obsidian, a small function each."""
