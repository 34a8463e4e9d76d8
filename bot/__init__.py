"""The front: the command line, the API, the web inbox and chat commands."""

VERSION = "0.1.0"
