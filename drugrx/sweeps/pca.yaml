# With and without PCA on the edge features. They come from earlier admissions, if there are any.
common: dataset=paper holdout=pairs seed=0..9 model=ours model.pca=true,false
