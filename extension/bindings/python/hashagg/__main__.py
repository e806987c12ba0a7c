"""Runs a Python program after hashagg.install().

Usage: python -m hashagg SCRIPT [ARGUMENT...]
       python -m hashagg -m MODULE [ARGUMENT...]
"""

import os
import runpy
import sqlite3
import sys

from . import install


def main() -> None:
    is_module = sys.argv[1:2] == ["-m"]
    arguments = sys.argv[2 if is_module else 1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return
    if not arguments:
        sys.exit(__doc__.rstrip())
    if not is_module and not os.path.exists(arguments[0]):
        sys.exit(f"hashagg: no such script: {arguments[0]}")
    try:
        install()
    except sqlite3.Error as error:
        sys.exit(f"hashagg: {error}")

    sys.argv = arguments
    if is_module:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
        return
    # As `python SCRIPT` does, put the script's directory where -m put the current one.
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))
    runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    main()
