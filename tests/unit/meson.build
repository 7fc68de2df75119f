unit_tests = [
]

foreach name : unit_tests
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [internals_dep, cmocka])
  test(name, program, timeout: 600)
endforeach
