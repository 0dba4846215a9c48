runtime_sources += files('hidden.c', 'ruby.bpf.c', 'ruby.c')
