#include "api/open/entry_choice.hpp"

#include "base/error.hpp"

namespace wootz::api {
namespace {

template <class Entry>
size_t find_among(const std::vector<Entry>& entries, const std::optional<std::string>& name) {
  if (!name && entries.size() == 1) return 0;
  std::string names;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].name == name.value_or(default_entry_name)) return i;
    names += (i > 0 ? ", " : "") + escaped(entries[i].name);
  }
  if (!name) fail("the model has several entry points; choose one of {}", names);
  fail("the model has no entry point '{}'; it has {}", escaped(*name), names);
}

}  // namespace

size_t find_entry(const ir::Module& module, const std::optional<std::string>& name) {
  return find_among(module.entries, name);
}

size_t find_entry(const runtime::Program& program, const std::optional<std::string>& name) {
  return find_among(program.entries, name);
}

}  // namespace wootz::api
