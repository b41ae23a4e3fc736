# Splits.
common: dataset=paper holdout=pairs seed=0..9 model=ours split=60-20-20,70-15-15,80-10-10,5fold
