# mimic4_resistance on the open demo, with every kind of specimen.
defaults: [mimic4_resistance, _self_]
demo: true
specimens: []
