profd_unit_tests(client profd_client)
