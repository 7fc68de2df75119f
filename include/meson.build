install_subdir('matricxon', install_dir: get_option('includedir'))
