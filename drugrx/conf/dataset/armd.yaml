# E. coli cultures from Stanford's ARMD, with their resistance to nine antibiotics.
_target_: drugrx.data.sources.armd.Armd
path: null  # default: DRUGRX_DATA/armd-ecoli, or else a download
url: https://raw.githubusercontent.com/Erdos-Projects/fall-2025-antibiotic-effectiveness/a11e5f83ef66a1480cd02d598ee9dbaf86bff900/Data/final_dataframes
prior_antibiotic: false  # the extract joins it by patient, so it may come after the culture
# The antibiotics that may be recommended, best first
preference: [Nitrofurantoin, Trimethoprim/Sulfamethoxazole, Ciprofloxacin, Levofloxacin]
second_line: [Ciprofloxacin, Levofloxacin]
