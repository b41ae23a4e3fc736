# Prescription patterns: the multi-task network against one logistic regression per drug.
common: dataset=diabetes130 seed=0..9
variants:
  - model=popularity,logistic,multitask
  - model=multitask model.imputation=sample
