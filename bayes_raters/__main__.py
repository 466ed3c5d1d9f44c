"""The ``bayes-raters`` command, which is also ``python -m bayes_raters``."""

import signal
import sys
from threading import Timer
from types import FrameType


def run() -> int:
    """Run the command line and return its exit status. Ctrl-C ends it quietly at any point."""
    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _interrupt)
        from bayes_raters.cli import main

        return main()
    except KeyboardInterrupt:
        return 130
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only the tidying up is left.


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Wait until no import is under way: libraries print, swallow or disguise what stops one."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    if frame is None:
        raise KeyboardInterrupt
    Timer(0.005, signal.raise_signal, [number]).start()


if __name__ == "__main__":
    sys.exit(run())
