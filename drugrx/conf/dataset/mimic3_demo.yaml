# The open MIMIC-III demo. Few of its 100 patients have a condition as their admission diagnosis.
defaults: [mimic3, _self_]
demo: true
match: any_code
size: null
drugs: 50
diagnoses: 50
procedures: 30
