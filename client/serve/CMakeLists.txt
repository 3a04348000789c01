target_sources(profd_network PRIVATE
  address.c answers.c parameters.c routes.c serve.c token.c visitors.c)
target_sources(profd_client PRIVATE ../commands/serve.c)
