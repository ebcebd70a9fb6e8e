#include "compiler/toolchain/host_compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "compiler/toolchain/kernel_flags.hpp"

namespace wootz::toolchain {
namespace {

namespace fs = std::filesystem;
using runtime::Target;

constexpr int oldest_clang = 14;
constexpr int last_numbered_clang = 40;  // Any later one is found as clang++, or through WOOTZ_CXX.

// A sanitized build checks generated code too. That code then calls the sanitizers in the program that loads
// it.
#ifdef WOOTZ_SANITIZED
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

constexpr std::string_view how_to_get_one =
    "Compiling a model takes Clang 14 or later (the fastest code) or GCC 12 or later. Install one, on Debian "
    "or Ubuntu with 'sudo apt install clang', or set WOOTZ_CXX to its path. If Wootz came from pip, "
    "\"pip install 'wootz[compiler]'\" brings one";

// Commands run in another folder, so paths must be absolute. Empty if that fails.
fs::path absolute_path(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored);
}

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

std::vector<fs::path> search_path() {
  const char* variable = std::getenv("PATH");
  std::istringstream list(variable != nullptr ? variable : "/usr/local/bin:/usr/bin:/bin");
  std::vector<fs::path> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(absolute_path(folder));
  }
  return folders;
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Empty if there is none.
fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? absolute_path(name) : fs::path();
  for (const fs::path& folder : search_path()) {
    if (is_program(folder / name)) return folder / name;
  }
  return {};
}

// To ask for each name is several times quicker than to list a folder like /usr/bin.
fs::path newest_numbered_clang() {
  fs::path newest;
  int newest_version = oldest_clang - 1;
  std::set<std::pair<dev_t, ino_t>> searched;  // /bin is often /usr/bin.
  for (const fs::path& folder : search_path()) {
    const Descriptor opened(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct stat status = {};
    if (!opened || fstat(opened.number(), &status) != 0) continue;
    if (!searched.emplace(status.st_dev, status.st_ino).second) continue;
    for (int version = last_numbered_clang; version > newest_version; --version) {
      const std::string name = fmt::format("clang++-{}", version);
      if (fstatat(opened.number(), name.c_str(), &status, 0) == 0 && is_program(folder / name)) {
        newest = folder / name;
        newest_version = version;
      }
    }
  }
  return newest;
}

// The program or shared library that holds this code.
fs::path own_file() {
  Dl_info symbol = {};
  link_map* object = nullptr;
  if (dladdr1(&how_to_get_one, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  if (*object->l_name != 0) return absolute_path(object->l_name);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel passes it.
  return absolute_path(reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
}

// The wheel's extension and command are both in the Python package, and pip puts ziglang beside that.
// Empty if there is none.
fs::path zig_beside_python_package() {
  const fs::path package = own_file().parent_path();
  std::error_code ignored;
  if (package.filename() != "wootz" || !fs::exists(package / "__init__.py", ignored)) return {};
  return find_program(package.parent_path() / "ziglang" / "zig");
}

// Zig holds Clang and lld, and becomes either when that is its first argument.
bool is_zig(const fs::path& program) { return program.filename() == "zig"; }

// Empty if none is named and there is none.
std::string named_or_best_compiler(std::string name) {
  if (const char* variable = std::getenv("WOOTZ_CXX"); name.empty() && variable != nullptr) name = variable;
  if (!name.empty()) return name;
  fs::path path = newest_numbered_clang();
  if (path.empty()) path = find_program("clang++");
  if (path.empty()) path = zig_beside_python_package();
  if (path.empty()) path = find_program("g++");
  return path;
}

bool is_foreign(Target target) { return target.architecture != runtime::host_architecture; }

[[noreturn]] void refuse_foreign(Target target, const std::string& compiler) {
  fail(
      "cannot build for {} with '{}': another CPU family takes both Clang and lld. Install them, on Debian "
      "or Ubuntu with 'sudo apt install clang lld', or if Wootz came from pip with "
      "\"pip install 'wootz[compiler]'\"",
      target, escaped(compiler));
}

void append(Command& command, std::initializer_list<std::string> flags) {
  command.insert(command.end(), flags);
}

}  // namespace

std::optional<HostCompiler> HostCompiler::find(std::string name) {
  name = named_or_best_compiler(std::move(name));
  return name.empty() ? std::nullopt : std::optional(HostCompiler(name));
}

HostCompiler::HostCompiler(std::string name) {
  name = named_or_best_compiler(std::move(name));
  if (name.empty()) report_missing_compiler();
  path_ = find_program(name);
  struct stat status = {};
  require(!path_.empty() && stat(path_.c_str(), &status) == 0, "cannot find the C++ compiler '{}'. {}",
          escaped(name), how_to_get_one);
  identity_ =
      fmt::format("{} {} {}.{}", path_, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  const auto says_clang = [](const fs::path& path) {
    return path.filename().native().find("clang") != std::string::npos;
  };
  is_clang_ = is_zig(path_) || says_clang(path_) || says_clang(real_path(path_));
}

Command HostCompiler::compile_command(Target target) const {
  Command command = {path_};
  if (is_zig(path_)) append(command, {"clang"});
  if (is_foreign(target) || is_zig(path_)) {  // Zig's own default is musl.
    if (!is_clang_) refuse_foreign(target, path_);
    append(command, {is_aarch64(target) ? "--target=aarch64-linux-gnu" : "--target=x86_64-linux-gnu"});
  }
  append(command, {"-c", "-pipe", "-nostdinc", "-I.", "-fPIC"});
  for (const Command& flags : {kernel_flags(), target_flags(target), is_clang_ ? Command() : gcc_flags()})
    command.insert(command.end(), flags.begin(), flags.end());
  if (sanitized && !is_foreign(target))
    append(command, {"-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"});
  return command;
}

// Calls the linker itself if it can: Clang takes several times as long to start as the linker takes to
// finish.
Command HostCompiler::link_command(Target target) const {
  fs::path linker = is_zig(path_) ? fs::path(path_) : fs::path();
  if (linker.empty() && !is_foreign(target)) linker = find_program("ld");
  if (linker.empty()) linker = find_program(real_path(path_).replace_filename("ld.lld"));
  if (linker.empty()) linker = find_program("ld.lld");
  if (linker.empty()) linker = zig_beside_python_package();
  if (linker.empty() && is_foreign(target)) refuse_foreign(target, path_);

  Command command = linker.empty() ? Command{path_, "-nostdlib"} : Command{linker};
  if (is_zig(linker)) append(command, {"ld.lld"});
  append(command, {"-shared"});
  for (const std::string flag : {"--no-undefined", "-znoexecstack", "-Bsymbolic", "--eh-frame-hdr"}) {
    if (sanitized && flag == "--no-undefined") continue;
    command.push_back(linker.empty() ? "-Wl," + flag : flag);
  }
  return command;
}

void report_missing_compiler() { fail("found no C++ compiler on PATH. {}", how_to_get_one); }

void report_failure(const Command& command, const Outcome& outcome) {
  std::string quoted;
  std::istringstream lines(outcome.output);
  for (std::string line; std::getline(lines, line);) quoted += fmt::format("\n  {}", escaped(line));
  fail("cannot build the kernels: '{}' {}{}{}\n{}", escaped(command[0]), outcome.failure,
       quoted.empty() ? "." : ":", quoted, how_to_get_one);
}

}  // namespace wootz::toolchain
