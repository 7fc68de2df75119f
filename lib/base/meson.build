library_sources += files('allocator.c', 'cpu.c', 'error.c', 'file.c', 'options.c')
