library_sources += files('allocator.c', 'cpu.c', 'error.c', 'options.c')
