# Writes assets.c, with the files named by the variables page, script and style as C strings.
set(source "#include \"client/render/html/assets.h\"\n")
foreach(asset page script style)
  file(READ ${${asset}} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND source "const char html_${asset}[] = \"${bytes}\";\n")
endforeach()
file(WRITE assets.c "${source}")
