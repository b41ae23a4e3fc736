# Figures from "Graph representation and learning for drug administration prediction", as published.
# Our copy of its text lacks Table 1, the "Our" rows of Tables 5 and 11, and the learning rates and
# decays of Table 7. Those that its prose or another table gives are taken from there.

table01:  # from the prose
  {precision: "0.799", recall: "0.777", tp: "2176", tn: "4186", fp: "549", fn: "623"}

table02:  # TP, TN, FP, FN, accuracy, F1
  D5W: 422 0 39 0 0.915 0.96
  Fentanyl: 227 15 24 2 0.903 0.95
  Drotrecogin Alfa: 16 44 1 12 0.822 0.71
  Potassium Phosphate: 4 44 8 4 0.800 0.40

table03:  # F1, accuracy
  50: 0.679 0.687
  200: 0.796 0.780
  1000: 0.830 0.831
  4000: 0.844 0.844

table04:  # AUC-ROC, AUC-PR, F1-macro, F1-weighted, accuracy
  60-20-20: 0.924±0.013 0.872±0.015 0.833±0.033 0.844±0.024 0.844±0.011
  70-15-15: 0.928±0.012 0.876±0.019 0.829±0.012 0.838±0.014 0.838±0.015
  80-10-10: 0.930±0.005 0.878±0.011 0.836±0.004 0.846±0.005 0.846±0.007
  5fold: 0.915±0.010 0.845±0.016 0.825±0.021 0.835±0.020 0.834±0.020

table05:  # as table04
  gb: 0.604±0.005 0.575±0.006 0.433±0.007 0.402±0.006 0.588±0.006
  mlp: 0.516±0.007 0.521±0.008 0.336±0.010 0.340±0.009 0.503±0.005
  rf: 0.577±0.004 0.563±0.005 0.413±0.006 0.386±0.007 0.572±0.006
  knn: 0.512±0.008 0.504±0.009 0.329±0.012 0.313±0.011 0.498±0.010
  hhgat: 0.658±0.010 0.465±0.007 0.569±0.006 0.552±0.006 0.579±0.005
  gamenet: 0.898±0.004 0.841±0.010 0.792±0.004 0.804±0.003 0.801±0.004
  safedrug: 0.874±0.007 0.809±0.007 0.771±0.007 0.789±0.007 0.792±0.007
  safedrug52: 0.926±0.003 0.887±0.004 0.830±0.005 0.838±0.005 0.837±0.005
  ours: 0.924±0.013 0.872±0.015 0.833±0.033 0.844±0.024 0.844±0.011  # from Table 4

table06:  # accuracy at 60-20-20, 70-15-15, 80-10-10, 5fold
  gb: 0.588±0.008 0.592±0.006 0.595±0.007 0.591±0.009
  mlp: 0.503±0.005 0.514±0.004 0.509±0.002 0.509±0.008
  rf: 0.572±0.006 0.576±0.005 0.579±0.006 0.575±0.008
  knn: 0.498±0.010 0.502±0.009 0.505±0.012 0.501±0.012
  hhgat: 0.579±0.005 0.585±0.005 0.587±0.009 0.584±0.010
  safedrug: 0.792±0.007 0.791±0.002 0.798±0.007 0.794±0.008
  safedrug52: 0.837±0.005 0.846±0.003 0.850±0.003 0.845±0.006
  gamenet: 0.801±0.004 0.797±0.003 0.792±0.004 0.797±0.006
  ours: 0.844±0.011 0.838±0.015 0.846±0.007 0.834±0.020

table07:  # by layers and dropout: AUC-ROC, AUC-PR, F1-weighted
  64 0.0: 0.518 0.518 0.323
  64 0.2: 0.526 0.522 0.344
  128–64 0.2: 0.501 0.502 0.340
  128–64 0.4: 0.519 0.509 0.351
  256–128 0.2: 0.516 0.517 0.353
  256–128 0.4: 0.520 0.519 0.357

table08:  # accuracy, precision, recall, F1
  Gender/Female: 0.832 0.756 0.829 0.791
  Gender/Male: 0.832 0.740 0.829 0.782
  Ethnicity/White: 0.841 0.757 0.840 0.796
  Ethnicity/Unknown: 0.828 0.740 0.832 0.784
  Ethnicity/Black: 0.797 0.694 0.801 0.744
  Ethnicity/Other: 0.823 0.709 0.812 0.757
  Ethnicity/Asian: 0.821 0.800 0.727 0.762
  Ethnicity/Hispanic: 0.784 0.719 0.784 0.750
  Insurance/Private: 0.832 0.751 0.828 0.788
  Insurance/Medicare: 0.837 0.739 0.843 0.788
  Insurance/Medicaid: 0.805 0.755 0.763 0.759
  Insurance/Government: 0.848 0.742 0.889 0.809
  Insurance/Self pay: 0.838 0.762 0.842 0.800
  Marital/Married: 0.836 0.744 0.832 0.785
  Marital/Other: 0.829 0.744 0.811 0.776
  Marital/Single: 0.826 0.762 0.831 0.795
  Marital/Widowed: 0.844 0.733 0.848 0.786
  Marital/Divorced: 0.820 0.762 0.871 0.813
  Religion/Catholic: 0.836 0.757 0.836 0.794
  Religion/Unobtainable: 0.832 0.737 0.820 0.776
  Religion/Not specified: 0.815 0.763 0.831 0.796
  Religion/Other: 0.828 0.713 0.787 0.748
  Religion/Protestant: 0.846 0.747 0.843 0.792
  Religion/Jewish: 0.836 0.740 0.853 0.793

table09:  # share of the drop in accuracy
  {drug: 39.8%, insurance: 12.2%, ethnicity: 11.8%, diagnosis: 11.8%, gender: 8.8%,
   religion: 8.2%, marital: 7.4%}

table10:  # AUC-ROC, AUC-PR, F1-weighted
  baseline: 0.927 0.878 0.843
  hidden 32: 0.912 0.856 0.746
  hidden 128: 0.910 0.830 0.806
  embedding 16: 0.470 0.448 0.651
  embedding 64: 0.868 0.772 0.802
  dropout 0.1: 0.895 0.834 0.808
  dropout 0.3: 0.902 0.847 0.819
  lr 0.001: 0.872 0.794 0.485
  lr 0.05: 0.823 0.717 0.643

table11:  # as table04
  hhgat: 0.726±0.003 0.740±0.001 0.666±0.001 0.666±0.001 0.668±0.001
  gamenet: 0.727±0.003 0.457±0.013 0.614±0.007 0.727±0.004 0.744±0.004
  safedrug: 0.756±0.007 0.503±0.016 0.640±0.012 0.742±0.002 0.745±0.005
  ours: 0.833±0.001 0.833±0.002 0.745±0.002 0.745±0.002  # from the prose, which has no accuracy
