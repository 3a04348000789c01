profd_unit_tests(jit profd_jit)
