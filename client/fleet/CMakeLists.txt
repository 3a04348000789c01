target_sources(profd_network PRIVATE
  ask_hosts.c ask_profile.c census.c conditions.c question.c sums.c)

target_sources(profd_network PRIVATE clickhouse.c row_binary.c schema.c)
target_sources(profd_network PRIVATE batch.c batch_names.c push.c pusher.c)
