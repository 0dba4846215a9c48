runtime_sources += files('php.bpf.c', 'php.c')
