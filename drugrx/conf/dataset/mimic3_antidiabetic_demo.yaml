# mimic3_antidiabetic on the open demo, for patients with or without diabetes.
defaults: [mimic3_antidiabetic, _self_]
demo: true
codes: []
