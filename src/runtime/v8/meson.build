runtime_sources += files('compiled.c', 'functions.c', 'heap.c', 'positions.c', 'postmortem.c', 'v8.c')
