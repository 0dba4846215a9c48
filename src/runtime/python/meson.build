runtime_sources += files('builds.c', 'debug_offsets.c', 'lines.c', 'python.bpf.c', 'python.c')
