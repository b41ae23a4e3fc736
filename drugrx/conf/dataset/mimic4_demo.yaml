# The open MIMIC-IV demo: every admission of its 100 patients that has one of the conditions.
defaults: [mimic4, _self_]
demo: true
size: null
balanced: false
one_per_patient: false
diagnoses: 100
procedures: 30
