"""The ``bayes-raters`` command, which is also ``python -m bayes_raters``."""

import signal
import sys


def run() -> int:
    """Run the command line and return its exit status. Ctrl-C ends it quietly at any point."""
    interrupted = False

    def interrupt(*_: object) -> None:
        # A library that is stopped while it is imported may print the error, or raise another.
        nonlocal interrupted
        interrupted = True
        sys.excepthook, sys.unraisablehook = lambda *_: None, lambda _: None
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        from bayes_raters.cli import main

        return main()
    except BaseException:
        if interrupted:
            return 130
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only the tidying up is left.


if __name__ == "__main__":
    sys.exit(run())
