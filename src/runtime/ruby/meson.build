runtime_sources += files('hidden.c', 'ruby.c')
