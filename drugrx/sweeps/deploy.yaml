# A run for `drugrx predict` and `drugrx review`. Add dataset=... on the command line.
common: model=masked holdout=patients subset.protected=false subset.at_discharge=false
