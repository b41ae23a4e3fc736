# mimic4_antihypertensive on the open demo, for patients with or without diabetes.
defaults: [mimic4_antihypertensive, _self_]
demo: true
codes: []
