# scripts/llama_cpp.sh puts this into the build of llama.cpp. Its server links the library for images and sound, which
# takes minutes to optimise and never runs here.

function(skip_optimising_mtmd)
  if(TARGET mtmd)
    target_compile_options(mtmd PRIVATE -O0)
  endif()
endfunction()

cmake_language(DEFER CALL skip_optimising_mtmd)
