# Cohort size, and the loss curves of Figure 4. 0 is the whole cohort.
common: dataset=paper holdout=pairs seed=0..9 model=ours subset.cases=0,1000,200,50
