unit_tests += [
  {'name': 'gguf_reading', 'sources': files('test_reading.c')},
  {'name': 'gguf_bad_files', 'sources': files('test_bad_files.c')},
  {'name': 'gguf_splits', 'sources': files('test_splits.c')},
]
