"""Slack, through its Web API, with Socket Mode or signed HTTP for what comes in."""

from channels.slack.channel import SlackChannel

__all__ = ["SlackChannel"]
