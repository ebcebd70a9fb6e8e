#include "nvrtc/host_compiler.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "nvrtc/translate.hpp"

namespace standin {
namespace {

namespace fs = std::filesystem;

class Scratch {
 public:
  Scratch() {
    std::string pattern = fs::temp_directory_path() / "standin-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    folder_ = pattern;
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  std::string path(const std::string& name) const { return folder_ / name; }

  void write_source(const std::string& name, const std::string& cuda) const {
    const fs::path relative = fs::path(name).lexically_normal();
    if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
      throw std::runtime_error("the stand-in cannot hold a header named " + name);
    }
    fs::create_directories((folder_ / relative).parent_path());
    std::ofstream(folder_ / relative) << "#line 1 " << relative << "\n" << translate(cuda);
  }

  std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(folder_ / name).rdbuf();
    return text.str();
  }

 private:
  fs::path folder_;
};

bool succeeds(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot run " + command[0]);
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

}  // namespace

Compiled compile_for_host(const Sources& sources, const std::vector<std::string>& flags) {
  const Scratch scratch;
  scratch.write_source("program.cu", sources.main);
  for (const auto& [name, text] : sources.headers) scratch.write_source(name, text);

  std::vector<std::string> command = {STANDIN_COMPILER};
  std::istringstream fixed_flags(
      "-O1 -w -shared -fPIC -nostdinc -nostdlib -fvisibility=hidden -fsigned-char -fno-exceptions -fno-rtti "
      "-fno-strict-aliasing -fno-math-errno -fno-threadsafe-statics -fno-stack-protector "
      "-fsanitize=alignment,bounds -fno-sanitize-recover=all");  // driver/faults.cpp has the handlers.
  for (std::string flag; fixed_flags >> flag;) command.push_back(flag);
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) command.emplace_back("-mfma");
#endif
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(),
                 {"-include", STANDIN_PRELUDE, "-I", scratch.path(""), "-o", scratch.path("out"), "-xc++",
                  scratch.path("program.cu"), "-xnone", STANDIN_DRIVER});
  if (succeeds(command, scratch.path("log"))) return {scratch.read("out"), ""};

  std::string log = scratch.read("log");
  if (log.find("standin::ptx") != std::string::npos) {
    log += "Is this PTX instruction missing on this chip, or from the stand-in's device/ptx.hpp?\n";
  }
  return {"", log};
}

}  // namespace standin
