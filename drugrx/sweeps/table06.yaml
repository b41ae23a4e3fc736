# Models × splits.
common: dataset=paper holdout=pairs seed=0..9 split=60-20-20,70-15-15,80-10-10,5fold
variants:
  - model=ours,hhgat,gamenet,safedrug
  - model=safedrug subset.drugs=mapped
  - model=gb,mlp,rf,knn model.features=paper
