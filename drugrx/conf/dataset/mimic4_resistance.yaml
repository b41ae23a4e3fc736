# Whether a urine culture resists each of four antibiotics. See docs/mimic.md.
_target_: drugrx.data.mimic.resistance.Resistance
release: 4
path: null  # null: DRUGRX_DATA/mimic4
demo: false  # true: the open demo, downloaded when absent

min_age: 16
specimens: [urine]  # spec_type_desc; * is a wildcard; []: all
antibiotics: [nitrofurantoin, trimethoprim/sulfa, ciprofloxacin, levofloxacin]  # ab_name; []: all
preference: [nitrofurantoin, trimethoprim/sulfa, ciprofloxacin, levofloxacin]  # to recommend, best first
second_line: [ciprofloxacin, levofloxacin]
intermediate: resistant  # what the result I counts as: resistant, susceptible or unknown
result_days: 5  # how long a result is taken to need, where MIMIC does not say when it came back
windows: [7, 14, 30, 90, 180, 730]  # where each time window ends, in days before the culture
exposures:  # earlier systemic prescriptions, by words in their names; * stands for any letters
  aminoglycoside: [amikacin, gentamicin, tobramycin]
  carbapenem: ["*penem"]
  cephalosporin: ["cef*", "ceph*"]
  fluoroquinolone: ["*floxacin"]
  macrolide: ["*thromycin"]
  nitrofurantoin: [nitrofurantoin]
  penicillin: ["*cillin"]
  tetracycline: ["*cycline"]
  trimethoprim: [trimethoprim, "sulfameth*"]
  vancomycin: [vancomycin]
