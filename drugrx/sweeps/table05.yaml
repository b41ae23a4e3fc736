# Models, and the precision-recall curves of Figure 5.
common: dataset=paper holdout=pairs seed=0..9
variants:
  - model=ours,hhgat,gamenet,safedrug,popularity
  - model=safedrug subset.drugs=mapped
  - model=gb,mlp,rf,knn model.features=paper,full
