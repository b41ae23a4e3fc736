# Which of seven antidiabetic classes an admission is prescribed. See docs/mimic.md.
_target_: drugrx.data.mimic.prescribing.Prescribing
release: 4
path: null  # null: DRUGRX_DATA/mimic4
demo: false  # true: the open demo, downloaded when absent

min_age: 16
codes: ["ICD9:250?[02]", "ICD10:E11"]  # type 2 diabetes, in this admission or before; []: everyone
classes:  # words in a prescription's name; * stands for any letters
  agi: [acarbose, miglitol, voglibose, precose]
  biguanide: [metformin, glucophage, janumet]
  dpp4: ["*gliptin", januvia, janumet]
  glinide: ["*glinide", prandin, starlix]
  insulin: [insulin, humalog, humulin, novolog, novolin, lantus, levemir, glargine, detemir]
  sulfonylurea: [glipizide, glyburide, glimepiride, gliclazide, tolbutamide, chlorpropamide]
  tzd: ["*glitazone", actos, avandia]
exceptions: [insulin syringe, hyperkalemia]  # names with these words are in no class
local_products: false  # true also counts eye drops, creams, inhalations and the like

labs: {creatinine: [50912, 52546], glucose: [50931, 52569]}  # item ids in labevents
lab_days: 90  # how old a lab value may be
measurements: [height, weight, bmi, systolic, diastolic]  # from omr, in MIMIC-IV 2.0 and later
required: []  # labs and measurements without which a case is dropped
recent_days: 365  # how far back recent_drug looks
history_days: 365  # how far back disease_history looks
