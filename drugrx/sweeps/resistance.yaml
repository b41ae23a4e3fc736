# Antibiotic resistance: the event GIN against other models, and without each of its parts.
common: dataset=armd seed=0..9
variants:
  - model=popularity,logistic,multitask,event_gin
  - model=event_gin model.single_task=true
  - model=event_gin model.virtual_node=false
  - model=event_gin model.task_weights=fixed
  - model=event_gin model.layer=gcn,gat
