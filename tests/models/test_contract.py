from drugrx.testing import *  # noqa: F403
