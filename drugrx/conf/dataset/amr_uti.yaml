# AMR-UTI (PhysioNet, credentialed): urine specimens with their resistance to four antibiotics.
_target_: drugrx.data.sources.amr_uti.AmrUti
path: null  # default: DRUGRX_DATA/amr-uti
uncomplicated_only: false  # the doctors' prescriptions are known for the uncomplicated alone
preference: [NIT, SXT, CIP, LVX]  # the antibiotics that may be recommended, best first
second_line: [CIP, LVX]
