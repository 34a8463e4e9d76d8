"""Refusals whose text is written for the person or program that caused them."""


class LeewayError(Exception):
    """Safe to show as it is."""


class Invalid(LeewayError):
    """The input makes no sense."""


class NotFound(LeewayError):
    """It does not exist, or the caller may not know that it does."""


class NotAllowed(LeewayError):
    """The caller may not do this. The attempt is journalled, under `subject` if there is one."""

    def __init__(self, message: str, subject: str = "") -> None:
        super().__init__(message)
        self.subject = subject


class Conflict(LeewayError):
    """The state has moved on."""


class StartupError(LeewayError):
    """The service cannot start as configured."""
