# Frequent and rare drugs, from the runs of Table 1.
include: [table01]
