// Takes exports or ONNX files from import to a saved package, as the entry points of one model, and prints
// what each phase cost as JSON. bench/scaling.py runs it.

#include <chrono>
#include <fstream>
#include <iostream>

#include "api/open/model_file.hpp"
#include "base/error.hpp"
#include "runtime/package/package.hpp"

namespace wootz {
namespace {

// From a line of /proc/self/status such as "VmHWM:  1024 kB".
int64_t status_bytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size())) * 1024;
  }
  fail("/proc/self/status has no {}", key);
}

// Measures phases that follow one another.
class Meter {
 public:
  // Ends the phase that is under way, if there is one.
  void start(std::string_view name) {
    stop();
    std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak of resident memory.
    name_ = name;
    start_ = Clock::now();
  }

  void stop() {
    const std::chrono::duration<double> elapsed = Clock::now() - start_;
    if (name_.empty()) return;
    json_ += fmt::format(R"({}"{}": {{"seconds": {}, "peak_bytes": {}}})", json_.empty() ? "" : ",\n", name_,
                         elapsed.count(), status_bytes("VmHWM:") - idle_bytes_);
    name_.clear();
  }

  const std::string& json() const { return json_; }

 private:
  using Clock = std::chrono::steady_clock;

  int64_t idle_bytes_ = status_bytes("VmRSS:");
  std::string name_;
  Clock::time_point start_;
  std::string json_;
};

ir::Module import_files(const std::vector<std::string>& paths) {
  std::vector<api::EntryFile> entries;
  for (const std::string& path : paths)
    entries.push_back({fmt::format("entry{}", entries.size()), api::ModelFile::open(path)});
  return api::import_module(entries);
}

void measure(const std::string& package, const std::vector<std::string>& paths) {
  Meter meter;
  meter.start("import");
  ir::Module module = import_files(paths);

  const auto progress = [&](std::string_view activity) {
    if (!activity.starts_with("compiling kernels (")) meter.start(activity);
  };
  const compiler::Compiled compiled = compiler::compile(std::move(module), {.progress = progress});

  meter.start("save");
  AtomicFile file(package);
  runtime::write_package(compiled.program, file);
  file.commit();
  meter.stop();

  std::cout << fmt::format(R"({{"nodes": {}, "kernels": {}, "phases": {{{}}}}})",
                           compiled.log.phases.front().nodes, compiled.program.kernels.size(), meter.json())
            << '\n';
}

}  // namespace
}  // namespace wootz

int main(int argc, char** argv) {
  try {
    wootz::require(argc >= 3, "usage: phases PACKAGE.wootz MODEL...");
    wootz::measure(argv[1], {argv + 2, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
