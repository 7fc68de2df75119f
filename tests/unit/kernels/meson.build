foreach topic : ['attention', 'elementwise', 'matrix']
  unit_tests += {'name': topic + '_kernels', 'sources': files('test_' + topic + '.c')}
endforeach
