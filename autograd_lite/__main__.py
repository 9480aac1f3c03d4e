"""The command `autograd-lite`, which `python -m autograd_lite` runs too."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from io import TextIOWrapper

from . import __version__
from .checking.classroom import command as mark
from .lab import command as lab

COMMANDS = {"mark": mark, "lab": lab}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ArgumentParser("autograd-lite")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        about = module.__doc__
        module.add_arguments(commands.add_parser(name, help=about, description=about))
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console has a δ
    try:
        return int(COMMANDS[options.command].main(options))
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
