# The runtime links only beside the workers and the CPU back end.
if not import('fs').exists('../base/workers.c')
  subdir_done()
endif
library_sources += files(
  'context.c',
  'engine.c',
  'generate.c',
  'library.c',
  'matmul.c',
  'model.c',
  'sampler.c',
  'scheduler.c',
  'sequence.c',
  'unpack.c',
)
