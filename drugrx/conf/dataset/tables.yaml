# Your own tables, as CSV, xlsx or Parquet. See docs/data.md.
_target_: drugrx.data.tables.source.Tables
path: null  # default: DRUGRX_DATA/tables
cases: cases  # file names, with or without their suffix
administrations: administrations
events: events  # read if it is there
columns:  # your header for each of our names
  case: case
  patient: patient
  time: time
  complete_at: complete_at
  drug: drug
  count: count
  amount: amount
  label: label
  prescribed: prescribed
  kind: kind
  code: code
  age: age
  gender: gender
  ethnicity: ethnicity
  insurance: insurance
  marital: marital
  religion: religion
  diagnosis: diagnosis
numbers: []  # attributes to read as numbers, whatever they look like
categories: []  # attributes to read as categories, whatever they look like
ignore: []  # columns to leave out
at_discharge: []  # attributes and kinds of event that are known only when a case ends
unknown_cases: refuse  # or drop: rows whose case is not in the table of cases
merge_drugs: true  # false keeps the strengths, forms, salts and brands of a drug apart
clock: calendar  # per_patient if times do not compare between patients
encoding: utf-8
decimal: auto  # point or comma, for numbers such as 1.234 that can be read twice
time_format: null  # such as '%d/%m/%Y %H:%M', for dates that can be read twice
preference: []  # with a label column: the antibiotics that may be recommended, best first
second_line: []  # the antibiotics that count as second-line
