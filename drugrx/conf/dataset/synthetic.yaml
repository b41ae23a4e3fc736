_target_: drugrx.data.synthetic.Synthetic
cases: 2000
drugs: 40
drugs_per_case: 6.0  # on average
seed: 0  # of the cohort; the top-level seed sets the split and the model
