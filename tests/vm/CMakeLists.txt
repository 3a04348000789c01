set(harness_parent ${PROJECT_SOURCE_DIR}/tests/system)

function(vm_test name file series)
  add_test(NAME ${name}
    COMMAND ${harness_parent}/isolate ${PROFD_PYTHON} -m pytest -c ${harness_parent}/pytest.ini
            --rootdir ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set(environment
    PROFD_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${harness_parent}
    PROFD_KERNEL=${PROJECT_BINARY_DIR}/kernels/${series})
  # The cost starts these long ones first.
  set_tests_properties(${name} PROPERTIES
    LABELS vm TIMEOUT 600 COST 100 ENVIRONMENT "${environment}")
endfunction()

vm_test(vm_6.1 test_guest.py 6.1)
vm_test(vm_6.12 test_guest.py 6.12)
vm_test(vm_service test_service.py 6.1)
