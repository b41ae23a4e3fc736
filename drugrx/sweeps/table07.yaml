# Settings of the MLP. Layers and dropout are the paper's; learning rates and decays are our choice.
common: dataset=paper holdout=pairs seed=0..9 model=mlp model.features=paper
variants:
  - model.hidden=[64] model.dropout=0.0 model.lr=0.001 model.weight_decay=0.0
  - model.hidden=[64] model.dropout=0.2 model.lr=0.001 model.weight_decay=0.01
  - model.hidden=[128,64] model.dropout=0.2 model.lr=0.001 model.weight_decay=0.01
  - model.hidden=[128,64] model.dropout=0.4 model.lr=0.005 model.weight_decay=0.1
  - model.hidden=[256,128] model.dropout=0.2 model.lr=0.001 model.weight_decay=0.01
  - model.hidden=[256,128] model.dropout=0.4 model.lr=0.005 model.weight_decay=0.1
