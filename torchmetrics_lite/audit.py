"""Runs a program that uses torchmetrics, and reports what would change if it switched to this library.

    python -m torchmetrics_lite.audit train.py --epochs 1
    python -m torchmetrics_lite.audit -m package.module

The program runs unchanged. The report goes to standard error.
"""

import os
import runpy
import sys

from ._audit.findings import Findings
from ._audit.watching import watch_torchmetrics


def _run(arguments: list[str]) -> None:
    """As the interpreter would."""
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = arguments, os.path.dirname(os.path.realpath(arguments[0]))
        runpy.run_path(arguments[0], run_name="__main__")


def main(arguments: list[str]) -> None:
    """Takes the program, and then its own arguments."""
    if not arguments or arguments == ["-m"] or (arguments[0].startswith("-") and arguments[0] != "-m"):
        raise SystemExit(__doc__)
    findings, process = Findings(), os.getpid()
    watch_torchmetrics(findings)
    try:
        _run(arguments)
    finally:
        if findings.rank == 0 and os.getpid() == process:
            print(findings.report(), file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
