"""How well recall chooses, and the fitting of its gate."""
