"""Where the program starts."""

import gc

# Start-up creates many lasting objects and little garbage, so collecting at the default of 700 wastes time.
gc.set_threshold(100_000)

from nodetriage.cli.main import main  # noqa: E402

__all__ = ["main"]

if __name__ == "__main__":
    main()
