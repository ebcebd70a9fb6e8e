# cmake -DNM=... -DOBJCOPY=... -DOBJECT=FILE -P shorten_symbols.cmake
#
# Cuts the mangled names of an object's local symbols short. Relocations keep `strip` from removing them, and whole
# they are a tenth of a static library.

execute_process(COMMAND ${NM} --defined-only ${OBJECT} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [trd] _Z[^\n]+" names "${symbols}")
list(TRANSFORM names REPLACE "^ . " "")
list(REMOVE_DUPLICATES names)
set(pairs "")
set(number 0)
foreach(name IN LISTS names)
  math(EXPR number "${number} + 1")
  string(APPEND pairs "${name} wootz.${number}\n")
endforeach()
file(WRITE ${OBJECT}.names "${pairs}")
execute_process(COMMAND ${OBJCOPY} --redefine-syms=${OBJECT}.names ${OBJECT} COMMAND_ERROR_IS_FATAL ANY)
