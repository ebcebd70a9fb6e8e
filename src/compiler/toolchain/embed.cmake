# Run as a script. Writes to OUTPUT an initialiser of toolchain::Header for each of the PATHS, which start at ROOT.
set(initialisers "")
foreach(path IN LISTS PATHS)
  file(READ ${ROOT}/${path} text)
  string(LENGTH "${text}" size)
  string(APPEND initialisers "{\"${path}\", {R\"embedded(${text})embedded\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "${initialisers}")
