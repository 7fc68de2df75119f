library_sources += files('allocator.c', 'cores.c', 'cpu.c', 'error.c', 'file.c', 'options.c', 'workers.c')
