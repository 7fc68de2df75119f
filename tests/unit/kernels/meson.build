unit_tests += {'name': 'matrix_kernels', 'sources': files('test_matrix.c')}
