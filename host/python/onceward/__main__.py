"""The `onceward` command."""

import signal
import sys

from . import _native


def main() -> int:
    # The command has its own ways with Ctrl-C, unless its parent has it ignored.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["onceward", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
