# One hyper-parameter changed at a time.
common: dataset=paper holdout=pairs seed=0..9 model=ours
variants:
  - ""
  - model.hidden=32,128
  - model.embedding=16,64
  - model.dropout=0.1,0.3
  - model.lr=0.001,0.05
