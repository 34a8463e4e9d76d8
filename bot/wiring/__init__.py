"""Builds the engine a row at a time, handing each part only what it needs."""
