reference_sources = files(
  'codebook_formats.c',
  'codebooks.c',
  'float_formats.c',
  'k_formats.c',
  'level_formats.c',
  'linear_formats.c',
)
