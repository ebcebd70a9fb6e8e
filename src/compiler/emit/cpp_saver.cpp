#include "compiler/emit/cpp_saver.hpp"

#include "base/error.hpp"
#include "compiler/emit/source_files.hpp"
#include "runtime/model.hpp"
#include "runtime/package/package.hpp"

namespace wootz::emit {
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

CppSaver::CppSaver(const std::string& path, compiler::Options options)
    : options_(std::move(options)), folder_(path) {
  require(options_.cuda_chips.empty(),
          "emitted C++ runs on CPUs only; leave out the CUDA target, or compile a package for the GPU");
  if (options_.targets.empty()) options_.targets = runtime::named_targets();
  options_.source_only = true;
}

void CppSaver::finish(const compiler::Compiled& compiled) {
  if (options_.progress) options_.progress("saving");
  const EmittedModel model = {model_name(folder_.name()), compiled.program, compiled.units,
                              compiler::useful_targets(compiled, options_.targets)};
  for (const auto& [file, text] : source_files(model)) write_file(folder_.place_for(file), text);

  runtime::Program program = compiled.program;  // Shares the weights.
  const std::string suffix = runtime::LinkedCode::symbol_suffix(kernel_fingerprint(compiled.units));
  for (std::string& symbol : program.kernels) symbol += suffix;
  AtomicFile weights(folder_.place_for(model.name + ".weights"));
  runtime::write_package(program, weights);
  weights.commit_durably();
  folder_.commit();
}

}  // namespace wootz::emit
