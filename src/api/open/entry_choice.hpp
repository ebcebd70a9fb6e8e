#pragma once

#include <optional>

#include "compiler/ir/graph.hpp"
#include "runtime/program.hpp"

namespace wootz::api {

inline constexpr const char* default_entry_name = "forward";

// With no name: the only entry point, or else "forward". Throws Error, listing them, if there is none such.
size_t find_entry(const ir::Module& module, const std::optional<std::string>& name);
size_t find_entry(const runtime::Program& program, const std::optional<std::string>& name);

}  // namespace wootz::api
