#include "compiler/toolchain/toolchain.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/unaligned.hpp"
#include "compiler/toolchain/amalgamate.hpp"
#include "compiler/toolchain/disk_cache.hpp"
#include "compiler/toolchain/embedded.hpp"
#include "compiler/toolchain/host_compiler.hpp"
#include "compiler/toolchain/kernel_flags.hpp"
#include "compiler/toolchain/link_alone.hpp"
#include "compiler/toolchain/process.hpp"
#include "runtime/cpu/kernel_abi.hpp"
#include "runtime/cpu/thread_count.hpp"

namespace wootz::toolchain {
namespace {

constexpr std::string_view support_unit = "#include \"compiler/cpu/kernels/freestanding.hpp\"\n";

// One run of the compiler or the linker. Files are named by their hashes, so a command line says all that its
// output depends on, and the output holds no trace of where it was built.
struct Job {
  Command command;  // Without its output.
  Hash128 key;
  std::string_view source;  // Of an object.

  std::string output() const { return to_string(key) + ".out"; }

  Command whole_command() const {
    Command whole = command;
    whole.insert(whole.end(), {"-o", output()});
    return whole;
  }
};

struct Library {
  std::vector<Job> objects;  // The last is the support unit's.
  Job link;

  bool has_one_unit() const { return objects.size() == 2; }
};

// Lines of comment do not count. They say where a kernel came from, which moves with any edit to a script.
std::string source_name(std::string_view source) {
  std::string code;
  while (!source.empty()) {
    const std::string_view line = source.substr(0, std::min(source.find('\n'), source.size() - 1) + 1);
    if (!line.starts_with("//")) code += line;
    source.remove_prefix(line.size());
  }
  return to_string(hash128(code)) + ".cpp";
}

Job make_job(const HostCompiler& compiler, Command command, std::string_view source = {}) {
  std::string recipe = fmt::format("{}\n{}\n{}", abi::version, headers_fingerprint(), compiler.identity());
  for (const std::string& argument : command) recipe += '\n' + argument;
  return {std::move(command), hash128(recipe), source};
}

void add_once(std::vector<Job>& jobs, const Job& job) {
  if (std::none_of(jobs.begin(), jobs.end(), [&](const Job& other) { return other.key == job.key; })) {
    jobs.push_back(job);
  }
}

Library plan_library(const HostCompiler& compiler, const std::vector<std::string>& units,
                     runtime::Target target) {
  Library library;
  const auto add_object = [&](std::string_view source) {
    Command command = compiler.compile_command(target);
    command.push_back(source_name(source));
    add_once(library.objects, make_job(compiler, std::move(command), source));
  };
  for (const std::string& unit : units) add_object(unit);
  add_object(support_unit);

  Command link = compiler.link_command(target);
  for (const Job& object : library.objects) link.push_back(object.output());
  library.link = make_job(compiler, std::move(link));
  return library;
}

// Of the entry that holds the key of the library last used for these units. It covers all that a library
// depends on but the compiler, so it is followed only where there is none.
Hash128 last_used_key(const std::vector<std::string>& units, runtime::Target target) {
  std::string recipe = fmt::format("last used\n{}\n{}", abi::version, headers_fingerprint());
  for (const Command& flags : {kernel_flags(), target_flags(target)}) {
    for (const std::string& flag : flags) recipe += '\n' + flag;
  }
  for (const std::string& unit : units) recipe += '\n' + source_name(unit);
  return hash128(recipe);
}

std::optional<Hash128> find_key(const DiskCache& cache, const Hash128& entry) {
  const std::optional<Bytes> found = cache.find(entry);
  return found ? std::optional(load_unaligned<Hash128>(found->data())) : std::nullopt;
}

void record_key(const DiskCache& cache, const Hash128& entry, const Hash128& key) {
  if (find_key(cache, entry) != key) cache.insert(entry, {reinterpret_cast<const char*>(&key), sizeof key});
}

Libraries last_used_libraries(const DiskCache& cache, const std::vector<std::string>& units,
                              const std::vector<runtime::Target>& targets) {
  Libraries result;
  for (const runtime::Target target : targets) {
    const std::optional<Hash128> key = find_key(cache, last_used_key(units, target));
    const std::optional<Bytes> library = key ? cache.find(*key) : std::nullopt;
    if (!library) report_missing_compiler();
    result.shared_objects.push_back(*library);
  }
  return result;
}

// Makes libraries in a workspace, and leaves each object and library in the cache too.
class Builder {
 public:
  explicit Builder(const DiskCache& cache) : cache_(cache), workspace_(cache) {}

  // One unit by itself seldom needs the support unit or the linker, so those wait until it is known to.
  void add(const Library& library) {
    if (library.has_one_unit()) return add_object(library.objects.front());
    for (const Job& object : library.objects) add_object(object);
    add_once(links_, library.link);
  }

  // Returns how many of the caller's units were compiled.
  size_t build(const ToolchainOptions& options) {
    std::ranges::reverse(objects_);  // With the slowest first, the cores finish closer together.
    const auto is_callers = [](const Job& job) { return job.source != support_unit; };
    const auto total = static_cast<size_t>(std::count_if(objects_.begin(), objects_.end(), is_callers));
    size_t done = 0;
    run(objects_, [&](const Job& job) {
      if (is_callers(job) && options.progress) options.progress(++done, total);
    });
    run(links_, [](const Job&) {});
    return total;
  }

  // After build().
  Bytes shared_object(const Library& library) {
    if (library.has_one_unit()) {
      if (const auto linked = link_alone(workspace_.read(library.objects.front().output()).text())) {
        cache_.insert(library.link.key, *linked);
        return Bytes::copy_of(*linked);
      }
      objects_.clear();
      add_object(library.objects.back());
      run(objects_, [](const Job&) {});
      run({library.link}, [](const Job&) {});
    }
    return workspace_.read(library.link.output());
  }

 private:
  void add_object(const Job& object) {
    if (const std::optional<Bytes> cached = cache_.find(object.key))
      return workspace_.write(object.output(), cached->text());
    const std::string name = source_name(object.source);
    workspace_.write(name, amalgamate({name, object.source}, embedded_headers()));
    add_once(objects_, object);
  }

  void run(const std::vector<Job>& jobs, const std::function<void(const Job&)>& finished) const {
    std::vector<Command> commands;
    for (const Job& job : jobs) commands.push_back(job.whole_command());
    const auto collect = [&](size_t index, const Outcome& outcome) {
      const Job& job = jobs[index];
      if (!outcome.failure.empty()) report_failure(job.command, outcome);
      const Bytes output = workspace_.read(job.output());
      if (!output.text().starts_with("\177ELF"))
        report_failure(job.command, {"made no object file", outcome.output});
      cache_.insert(job.key, output.text());
      finished(job);
    };
    run_commands(commands, workspace_.folder(), jobs.size() > 1 ? runtime::usable_cpus() : 1, collect);
  }

  const DiskCache& cache_;
  Workspace workspace_;
  std::vector<Job> objects_;
  std::vector<Job> links_;
};

}  // namespace

const std::string& headers_fingerprint() {
  static const std::string fingerprint = [] {
    std::string list;
    for (const auto& [path, text] : embedded_headers()) list += fmt::format("{} {}\n", path, hash128(text));
    return to_string(hash128(list));
  }();
  return fingerprint;
}

Libraries build_libraries(const std::vector<std::string>& units, const std::vector<runtime::Target>& targets,
                          const ToolchainOptions& options) {
  const std::optional<HostCompiler> compiler = HostCompiler::find(options.compiler);
  const DiskCache cache(options.cache_dir);
  if (!compiler) return last_used_libraries(cache, units, targets);
  cache.remove_abandoned_workspaces();

  Libraries result;
  std::vector<std::pair<size_t, Library>> missing;
  for (const runtime::Target target : targets) {
    Library library = plan_library(*compiler, units, target);
    const std::optional<Bytes> cached = cache.find(library.link.key);
    if (cached) record_key(cache, last_used_key(units, target), library.link.key);
    if (!cached) missing.emplace_back(result.shared_objects.size(), std::move(library));
    result.shared_objects.push_back(cached.value_or(Bytes()));
  }
  if (missing.empty()) return result;

  Builder builder(cache);
  for (const auto& [index, library] : missing) builder.add(library);
  result.compiled_units = builder.build(options);
  for (const auto& [index, library] : missing) {
    result.shared_objects[index] = builder.shared_object(library);
    record_key(cache, last_used_key(units, targets[index]), library.link.key);
  }
  cache.trim();
  return result;
}

Recipe recipe_for(const std::vector<std::string>& units, const std::vector<runtime::Target>& targets,
                  const ToolchainOptions& options) {
  const HostCompiler compiler(options.compiler);
  Recipe recipe;
  for (const auto& [path, text] : embedded_headers()) recipe.files.emplace(path, text);
  for (const runtime::Target target : targets) {
    const Library library = plan_library(compiler, units, target);
    for (const Job& object : library.objects) {
      recipe.files.emplace(source_name(object.source), object.source);
      recipe.commands.push_back(object.whole_command());
    }
    recipe.commands.push_back(library.link.whole_command());
  }
  return recipe;
}

}  // namespace wootz::toolchain
