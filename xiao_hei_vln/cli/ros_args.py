"""Lets a command take the `--ros-args` that `ros2 run` and `ros2 launch` append, and hand it on."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from xiao_hei_vln.files import home_expanded

# rcl's options, in the order in which they are handed on: a parameter beats a file of them.
_VALUED = {
    "params_file": ((), "A YAML file of parameters."),
    "param": (("-p",), "NAME:=VALUE sets a parameter."),
    "remap": (("-r",), "FROM:=TO remaps a topic or the node's name."),
    "log_level": ((), None),
    "log_config_file": ((), None),
    "log_file_name": ((), None),
    "enclave": (("-e",), None),
}
_FILES = ("params_file", "log_config_file")
_SWITCHES = [
    f"{verb}_{output}_logs"
    for verb in ("enable", "disable")
    for output in ("rosout", "stdout", "external_lib")
]


def takes_ros_args(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `ros_args` parameter with ROS's options, and fill it from them."""

    def wrapper(**given: Any) -> None:
        given.pop("ros_args")
        words = ["--ros-args"]
        for name in _FILES:
            given[name] = [str(home_expanded(path)) for path in given[name] or ()]
        for name in _VALUED:
            words += [word for value in given.pop(name) or () for word in (_flag(name), value)]
        words += [_flag(name) for name in _SWITCHES if given.pop(name)]
        command(ros_args=words, **given)

    parameters = [
        *(p for p in inspect.signature(command).parameters.values() if p.name != "ros_args"),
        _option("ros_args", bool, (), "Starts ROS's own options."),
        *(_option(name, list[str] | None, *rest) for name, rest in _VALUED.items()),
        *(_option(name, bool, (), None) for name in _SWITCHES),
    ]
    wrapper.__doc__ = command.__doc__
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return wrapper


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(name: str, kind: Any, short: tuple[str, ...], summary: str | None) -> inspect.Parameter:
    option = typer.Option(
        _flag(name), *short, help=summary, hidden=summary is None, rich_help_panel="ROS"
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind, option],
    )
