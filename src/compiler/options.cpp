#include "compiler/options.hpp"

#include "base/error.hpp"

namespace wootz::compiler {

KeepIntermediate parse_keep_intermediate(std::string_view text) {
  if (text == "none" || text == "0" || text == "false" || text == "False" || text == "None")
    return KeepIntermediate::none;
  if (text == "pipeline" || text == "1" || text == "true" || text == "True")
    return KeepIntermediate::pipeline;
  if (text == "pass" || text == "2") return KeepIntermediate::pass;
  if (text == "changed") return KeepIntermediate::changed;
  fail(
      "keep_intermediate cannot be {}; it takes 'none' (or False, 0, None), 'pipeline' (or True, 1), 'pass' "
      "(or 2) or 'changed'",
      escaped(text));
}

}  // namespace wootz::compiler
