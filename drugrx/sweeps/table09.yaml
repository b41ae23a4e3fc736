# One node type removed at a time. A type that the cohort lacks is left out.
common: dataset=paper holdout=pairs seed=0..9 model=ours
variants:
  - ""
  - model.drug_edges=false
  - subset.without=[insurance],[ethnicity],[diagnosis],[gender],[religion],[marital]
  - subset.without=[icd]  # the diagnoses of MIMIC-IV
