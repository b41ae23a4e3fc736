# mimic4_resistance on MIMIC-III.
defaults: [mimic4_resistance, _self_]
release: 3
