target_sources(profd_client PRIVATE completion.c offer.c values.c)

install(FILES profctl.bash DESTINATION share/bash-completion/completions RENAME profctl)
install(FILES profctl.zsh DESTINATION share/zsh/site-functions RENAME _profctl)
