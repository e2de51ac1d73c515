"""The `unfuse` command."""

import signal
import sys

from unfuse import _native


def main() -> None:
    # As Python found them, since the command looks at them and its programs inherit them.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    called_as = "unfuse" if __name__ == "__main__" else sys.argv[0]
    sys.exit(_native.command([called_as, *sys.argv[1:]]))


if __name__ == "__main__":
    main()
