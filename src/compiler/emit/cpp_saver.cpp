#include "api/open/emit_cpp.hpp"

#include "base/atomic_folder.hpp"
#include "base/error.hpp"
#include "compiler/emit/source_files.hpp"
#include "runtime/model.hpp"
#include "runtime/package/package.hpp"

namespace wootz::api {
namespace {

// Only letters and digits get through, with one underscore for whatever stood between them.
std::string model_name(std::string_view folder) {
  constexpr size_t longest = 64;
  std::string name;
  for (const char c : folder.substr(0, longest)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (plain || (!name.empty() && !name.ends_with('_'))) name += plain ? c : '_';
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() ? "unnamed" : name;
}

}  // namespace

compiler::Log emit_cpp(const std::vector<EntryFile>& entries, compiler::Options options,
                       const std::string& path) {
  require(options.cuda_chips.empty(),
          "emitted C++ runs on CPUs only; leave out the CUDA target, or compile a package for the GPU");
  AtomicFolder folder(path);  // First, so that a bad path costs no wait.
  if (options.targets.empty()) options.targets = runtime::named_targets();
  options.source_only = true;
  compiler::Compiled compiled = compile(entries, options);
  options.targets = compiler::useful_targets(compiled, options.targets);

  if (options.progress) options.progress("saving");
  const emit::EmittedModel model = {model_name(folder.name()), compiled.program, compiled.units,
                                    options.targets};
  for (const auto& [file, text] : emit::source_files(model)) write_file(folder.place_for(file), text);

  const std::string suffix = runtime::LinkedCode::symbol_suffix(emit::kernel_fingerprint(compiled.units));
  for (std::string& symbol : compiled.program.kernels) symbol += suffix;
  AtomicFile weights(folder.place_for(model.name + ".weights"));
  runtime::write_package(compiled.program, weights);
  weights.commit_durably();
  folder.commit();
  return compiled.log;
}

}  // namespace wootz::api
