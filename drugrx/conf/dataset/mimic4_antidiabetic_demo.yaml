# mimic4_antidiabetic on the open demo, for patients with or without diabetes.
defaults: [mimic4_antidiabetic, _self_]
demo: true
codes: []
