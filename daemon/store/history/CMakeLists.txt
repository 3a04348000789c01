add_library(profd_history STATIC history.c moment.c query.c question.c)
target_link_libraries(profd_history PUBLIC profd_capture profd_store)
