// The flags that build a C program against the static libraries that came with this command.

#include <fmt/ranges.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "tools/cli/commands.hpp"

namespace wootz::cli {
namespace {

namespace fs = std::filesystem;

struct Layout {
  fs::path libraries, headers;
};

// The folders are found from the command's own, so that an installation can be moved.
Layout layout_with(const std::string& archive) {
  const Layout layouts[] = {
      {"lib", "include"},                        // In the Python package.
      {WOOTZ_BIN_TO_LIB, WOOTZ_BIN_TO_INCLUDE},  // After `cmake --install`.
      {"../lib", "../include"},                  // In the build folder.
  };
  const fs::path own = fs::canonical("/proc/self/exe").parent_path();
  for (const auto& [libraries, headers] : layouts) {
    if (fs::exists(own / libraries / archive))
      return {(own / libraries).lexically_normal(), (own / headers).lexically_normal()};
  }
  fail("the command in '{}' has no {} with it; install all of Wootz, or in a checkout run 'make build'",
       escaped(own.string()), archive);
}

// With backslashes, as pkg-config writes it.
std::string shell_word(const fs::path& path) {
  std::string word;
  for (const char letter : path.native()) {
    if (std::string_view(" \t!\"#$&'()*;<>?[\\]`{|}").find(letter) != std::string_view::npos) word += '\\';
    word += letter;
  }
  return word;
}

}  // namespace

std::string config(const Arguments& arguments) {
  const ConfigArguments& wanted = arguments.config;
  if (!wanted.cflags && !wanted.libs) throw UsageError("config needs --cflags, --libs or both");
  const Layout layout = layout_with(wanted.llm ? "libwootz_llm.a" : "libwootz_runtime.a");
  std::vector<std::string> flags;
  if (wanted.cflags) flags.push_back("-I" + shell_word(layout.headers));
  if (wanted.libs) {
    flags.push_back("-L" + shell_word(layout.libraries));
    flags.emplace_back(wanted.llm ? WOOTZ_LLM_FLAGS : WOOTZ_RUNTIME_FLAGS);
  }
  return fmt::format("{}\n", fmt::join(flags, " "));
}

}  // namespace wootz::cli
