# The whole paper sweep on a small simulated cohort, to check the path from launch to report.
common: dataset=synthetic dataset.cases=240 dataset.drugs=16 seed=0
include: [paper]
