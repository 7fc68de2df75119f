library_sources += files('architecture.c', 'decoder.c', 'metadata.c', 'refusals.c', 'rope.c')
library_sources += files('llama.c', 'mistral3.c', 'qwen2.c', 'qwen3.c')
