profd_unit_tests(doctor profd_client)
