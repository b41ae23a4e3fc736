defaults: [popularity, _self_]
weighted: true
