"""Pydantic's findings as one line."""

from pydantic import ValidationError


def describe(error: ValidationError) -> str:
    """Name each bad setting by its dotted path, with what is wrong with it."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'settings'}: {problem['msg']}"
        for problem in error.errors()
    )
