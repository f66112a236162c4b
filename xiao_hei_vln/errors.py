"""Failures that are reported to the user as one line, with no traceback."""

import importlib
from types import ModuleType


class XiaoHeiError(Exception):
    """An expected failure. Commands print it and exit with `exit_status`."""

    exit_status = 1


class InputError(XiaoHeiError, ValueError):
    """A bad question, file or setting. The message names the cause."""

    exit_status = 2


class DetectorError(XiaoHeiError):
    """The detector could not look, which is different from having seen nothing."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{module} cannot be imported ({error}). In the checkout, run: pip install ".[{extra}]"'
        ) from error
