"""The `silvasite` command. It imports nothing heavy until a tool runs."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Sequence

from .errors import InputError
from .feedback import Event
from .tools import TOOLS
from .tools.declaration import Parameter
from .tools.maps import MakeMaps, needs_qgis


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="silvasite", description="Site quality and mortality risk of forest stands."
    )
    commands = parser.add_subparsers(dest="tool", required=True, metavar="TOOL")
    for name, tool in TOOLS.items():
        command = commands.add_parser(
            name, help=tool.title, description=tool.help(), allow_abbrev=False
        )
        advanced = command.add_argument_group("advanced options")
        for parameter in tool.parameters().values():
            _add(advanced if parameter.advanced else command, parameter)
        if tool is MakeMaps:  # whatever was typed, asking for more options would mislead
            command.epilog = str(needs_qgis())
            command.error = lambda _, parser=command: parser.exit(1, f"{parser.epilog}\n")  # type: ignore
    return parser


def _add(parser: argparse._ActionsContainer, parameter: Parameter) -> None:
    text = parameter.help
    if parameter.choices:
        text += f" One of: {', '.join(parameter.choices)}."
    if parameter.shown_default:
        text += f" Default: {parameter.shown_default}."
    text = text.replace("%", "%%")
    if parameter.kind == "flag":
        parser.add_argument(parameter.flag, action=argparse.BooleanOptionalAction, help=text)
    elif parameter.kind == "sources":
        parser.add_argument(parameter.flag, action="extend", nargs="+", metavar="PATH", help=text)
    else:
        metavar = parameter.kind.removesuffix("_out").upper()
        parser.add_argument(parameter.flag, required=parameter.required, metavar=metavar, help=text)


def _show(event: Event) -> None:
    on_terminal = sys.stderr.isatty()
    if event.kind != "progress":
        prefix = {"stage": f"[{event.fraction:4.0%}]", "note": "  note:", "warning": "  warning:"}
        print("\r" * on_terminal + prefix[event.kind], event.text, file=sys.stderr)
    elif on_terminal:
        print(f"\r[{event.fraction:4.0%}]", end="\r", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one tool and return the exit status."""
    values = vars(build_parser().parse_args(arguments))
    # Ending by an exception lets the run clear its drafts away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        TOOLS[values.pop("tool")](**values).run(_show)
    except InputError as error:
        print(f"silvasite: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("silvasite: cancelled.", file=sys.stderr)
        return 130
    return 0
