# Diabetes 130-US Hospitals, 1999-2008: which classes of antidiabetic an inpatient is prescribed.
_target_: drugrx.data.sources.diabetes130.Diabetes130
path: null  # default: DRUGRX_DATA/diabetes130, or else a download
url: https://archive.ics.uci.edu/static/public/296/diabetes+130-us+hospitals+for+years+1999-2008.zip
classes:  # the paper's seventh class, DPP-4, never occurs here
  AGIs: [acarbose, miglitol]
  Biguanides: [metformin]
  Glinides: [repaglinide, nateglinide]
  Insulin: [insulin]
  Sulfonylureas: [chlorpropamide, glimepiride, acetohexamide, glipizide, glyburide, tolbutamide, tolazamide]
  TZDs: [pioglitazone, rosiglitazone, troglitazone]
treated_only: true  # as in the paper, a case has a drug of some class; other encounters are history
whole_stay: false  # true adds the stay's own codes, test results, length and numbers of procedures
