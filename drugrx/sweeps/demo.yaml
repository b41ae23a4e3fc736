# A few models on the built-in simulated cohort.
common: model=popularity,popularity_weighted,ease,ours,masked seed=0..2
