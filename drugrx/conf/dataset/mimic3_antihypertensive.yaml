# mimic4_antihypertensive on MIMIC-III, which has no outpatient measurements.
defaults: [mimic4_antihypertensive, _self_]
release: 3
measurements: []
