# mimic3_resistance on the open demo, with every kind of specimen.
defaults: [mimic3_resistance, _self_]
demo: true
specimens: []
