# mimic3_antihypertensive on the open demo, for patients with or without diabetes.
defaults: [mimic3_antihypertensive, _self_]
demo: true
codes: []
