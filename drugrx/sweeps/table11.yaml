# MIMIC-IV, and Figure 6. It needs credentialed data; dataset=mimic4_demo is open.
common: dataset=mimic4 holdout=pairs seed=0..9 model=ours,hhgat,gamenet,safedrug,popularity
