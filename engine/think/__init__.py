"""The model: it judges, proposes and talks, and never permits."""
