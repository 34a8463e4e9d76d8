"""Requests, from asking to outcome."""
