# scripts/llama_cpp.sh puts this into the build of llama.cpp. All that handles tensors or logits keeps its flags: ggml,
# the llama library and the server's sampler. The rest takes most of the time to compile and hardly any to run.

function(optimise_cold_code_less)
  foreach(target cpp-httplib llama-common llama-server-impl mtmd server-context)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -Og)
    endif()
  endforeach()
  set_source_files_properties(vendor/llama.cpp/common/sampling.cpp
    TARGET_DIRECTORY llama-common PROPERTIES COMPILE_OPTIONS -O3)
endfunction()

cmake_language(DEFER CALL optimise_cold_code_less)
