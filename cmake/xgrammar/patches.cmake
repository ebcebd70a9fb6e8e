# Mends XGrammar's sources, in copies under the folder `xgrammar_patched`.

# Takes pairs of a text, which the file must have, and its replacement. They are read from ARGV<n>, since a list would
# split at their semicolons.
function(wootz_patch_xgrammar file)
  file(READ ${xgrammar_dir}/cpp/${file} text)
  math(EXPR last "${ARGC} - 1")
  foreach(old RANGE 1 ${last} 2)
    math(EXPR new "${old} + 1")
    string(FIND "${text}" "${ARGV${old}}" at)
    if(at EQUAL -1)
      message(FATAL_ERROR "${xgrammar_dir}/cpp/${file} is not that of ${xgrammar_name}. Run scripts/fetch_xgrammar.py.")
    endif()
    string(REPLACE "${ARGV${old}}" "${ARGV${new}}" text "${text}")
  endforeach()
  file(WRITE ${xgrammar_patched}/next "// Changed for Wootz by cmake/xgrammar/patches.cmake.\n${text}")
  file(COPY_FILE ${xgrammar_patched}/next ${xgrammar_patched}/${file} ONLY_IF_DIFFERENT)
endfunction()

# Tokens that start with a rejected one are rejected untried. It took "anal" to start with "al", and so masked tokens
# that fit.
wootz_patch_xgrammar(tokenizer_info.cc "token.find(prefix_stack.top().first)" "token.rfind(prefix_stack.top().first, 0)")

# All rules share one numbering of states, so a table for each rule took memory by the square of the grammar's size.
foreach(file earley_parser.h earley_parser.cc)
  wootz_patch_xgrammar(${file} "fsm_state_flags_cache_[rule_id]" "fsm_state_flags_cache_[0]")
endforeach()

# It searched the whole grammar for each new mask, though only a rule of one class can gain from that.
set(search "const auto counted_repetition_bodies = FindCountedRepetitionBodies(grammar);")
wootz_patch_xgrammar(compiled_grammar.cc "${search}" "
  if (ByteSet bytes; cache->size() == 1 && cache->begin()->first.rule_id >= 0 &&
                     !IsPlainCharacterClassRule(grammar, cache->begin()->first.rule_id, &bytes)) return;
  ${search}")

# Work that can grow faster than the grammar, and has no assertion to count it. See hooks.hpp.
wootz_patch_xgrammar(grammar_builder.cc
  "// Offsets into grammar_expr_data_ are stored as int32." "wootz::language::take_step(2 + grammar_expr.data_len);"
  "GetNewRuleName(const std::string& name_hint) {"
  "GetNewRuleName(const std::string& name_hint) { wootz::language::take_step(100 + name_hint.size());")
wootz_patch_xgrammar(grammar_functor.cc
  "// Initialize the cycle hash." "wootz::language::take_step(simple_cycle.size() * simple_cycle.size() / 4);")
