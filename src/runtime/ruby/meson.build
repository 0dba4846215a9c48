runtime_sources += files('ruby.c')
