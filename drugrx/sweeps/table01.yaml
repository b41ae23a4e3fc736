# Measures, confusion matrix and precision-recall curve of the paper's model. Also Figures 2 and 3.
common: dataset=paper holdout=pairs seed=0..9 model=ours,popularity
