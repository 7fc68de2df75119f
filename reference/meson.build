reference_sources = files()
