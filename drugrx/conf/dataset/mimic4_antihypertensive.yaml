# Which of seven antihypertensive classes an admission is prescribed.
# mimic4_antidiabetic.yaml explains the keys.
_target_: drugrx.data.mimic.prescribing.Prescribing
release: 4
path: null
demo: false

min_age: 16
codes: ["ICD9:250?[02]", "ICD10:E11"]
classes:
  acei: ["*pril", enalaprilat]
  alpha_blocker: [doxazosin, prazosin, terazosin]
  arb: ["*sartan"]
  beta_blocker:
    [acebutolol, atenolol, bisoprolol, carvedilol, esmolol, labetalol, metoprolol, nadolol,
     nebivolol, pindolol, propranolol]
  ccb: [amlodipine, clevidipine, diltiazem, felodipine, isradipine, nicardipine, nifedipine, verapamil]
  diuretic:
    [amiloride, bumetanide, chlorothiazide, chlorthalidone, eplerenone, ethacrynic, ethacrynate,
     furosemide, indapamide, metolazone, spironolactone, torsemide, triamterene]
  hydrochlorothiazide: [hydrochlorothiazide, hctz]
exceptions: []
local_products: false

labs: {}
lab_days: 90
measurements: [height, weight, bmi, systolic, diastolic]
required: []
recent_days: 365
history_days: 365
