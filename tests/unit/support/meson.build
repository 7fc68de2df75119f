test_support = static_library(
  'test_support',
  files('testing.c'),
  include_directories: private_includes,
  dependencies: cmocka,
)
