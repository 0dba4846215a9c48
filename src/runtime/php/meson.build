runtime_sources += files('php.c')
