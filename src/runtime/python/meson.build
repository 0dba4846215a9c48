runtime_sources += files('python.c')
