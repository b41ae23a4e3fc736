"""How an entry point ends on a fault that the user can mend."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from drugrx.errors import InputError
from hpcjobs.cluster import ClusterError


@contextmanager
def short_messages() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as in `drugrx results --csv | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, ClusterError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept.", file=sys.stderr)
        sys.exit(130)
