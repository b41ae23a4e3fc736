"""Ages from dates of birth."""

import numpy as np
import pandas as pd


def whole_years(born: np.ndarray | pd.Series, time: np.ndarray | pd.Series) -> np.ndarray:
    start, now = pd.DatetimeIndex(born), pd.DatetimeIndex(time)
    before_birthday = now.month * 32 + now.day < start.month * 32 + start.day
    return np.asarray(now.year - start.year - before_birthday, float)
