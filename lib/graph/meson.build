library_sources += files('builder.c', 'kv_cache.c')
subdir('cpu')
