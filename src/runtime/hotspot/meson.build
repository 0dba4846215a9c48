runtime_sources += files('compiled.c', 'hotspot.c', 'methods.c', 'vm_structs.c')
