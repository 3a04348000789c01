add_library(profd_completion STATIC completion.c offer.c values.c)
target_link_libraries(profd_completion PUBLIC profd_cli)

install(FILES profctl.bash DESTINATION share/bash-completion/completions RENAME profctl)
install(FILES profctl.zsh DESTINATION share/zsh/site-functions RENAME _profctl)
