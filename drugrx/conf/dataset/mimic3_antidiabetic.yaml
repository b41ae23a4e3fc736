# mimic4_antidiabetic on MIMIC-III, which has no outpatient measurements.
defaults: [mimic4_antidiabetic, _self_]
release: 3
measurements: []
