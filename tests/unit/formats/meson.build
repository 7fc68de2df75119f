unit_tests += [
  {'name': 'floats', 'sources': files('test_floats.c')},
  {'name': 'registry', 'sources': files('test_registry.c')},
]
