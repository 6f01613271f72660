"""The `sumout` command, as pip installs it. `python -m sumout` is the same."""

import signal
import sys

from sumout import _native


def main() -> None:
    # The command handles Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _native.main(["sumout", *sys.argv[1:]])


if __name__ == "__main__":
    main()
