set(harness_parent ${PROJECT_SOURCE_DIR}/tests/system)

foreach(series 6.1 6.12)
  add_test(NAME vm_${series}
    COMMAND ${harness_parent}/isolate ${PROFD_PYTHON} -m pytest -c ${harness_parent}/pytest.ini
            --rootdir ${CMAKE_CURRENT_SOURCE_DIR} --confcutdir ${CMAKE_CURRENT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment
    PROFD_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${harness_parent}
    PROFD_KERNEL=${PROJECT_BINARY_DIR}/kernels/${series})
  # The cost starts these long ones first.
  set_tests_properties(vm_${series} PROPERTIES
    LABELS vm TIMEOUT 1200 COST 100 ENVIRONMENT "${environment}")
endforeach()
