"""A new user's first steps: setting up or cloning a vault, choosing its remote, and adopting notes."""
