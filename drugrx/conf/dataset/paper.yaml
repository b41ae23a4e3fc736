# The paper's own MIMIC-III graph, as its authors released it.
_target_: drugrx.data.sources.paper.Paper
path: null  # default: DRUGRX_DATA/paper, or else a download
url: https://raw.githubusercontent.com/cammarasana123/drugAdministration/71ea27c65ddf313d5f8e26c38dae51c11edcffc9/DATASET
