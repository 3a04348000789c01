# Writes node_preload.c, with the file named by the variable script as a C string.
file(READ ${script} hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
file(WRITE node_preload.c
  "#include \"client/calls/node_script.h\"\nconst char node_preload_source[] = \"${bytes}\";\n")
