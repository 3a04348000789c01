target_sources(profd_network PRIVATE clickhouse.c row_binary.c schema.c)
