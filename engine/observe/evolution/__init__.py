"""Self-evolution: the actions by which Leeway reads and changes its own syncs and triggers."""
