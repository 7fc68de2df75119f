library_sources += files('attend.c', 'backend.c', 'embed.c', 'project.c', 'scheduler.c', 'workspace.c')
