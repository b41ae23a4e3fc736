"""What both entry points run within: short messages for faults, and a quick start and exit."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from drugrx.errors import InputError
from hpcjobs.cluster import ClusterError


@contextmanager
def entry_point() -> Iterator[None]:
    # Importing torch makes millions of objects that live to the end. Collecting is wasted on them.
    gc.set_threshold(200_000)
    try:
        yield
    except BrokenPipeError:  # as in `drugrx results --csv | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, ClusterError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept.", file=sys.stderr)
        sys.exit(130)
    finally:
        gc.freeze()
