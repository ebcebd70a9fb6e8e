#include "wootz/compile.hpp"

#include "api/open/model_file.hpp"

namespace wootz {

void compile(const std::string& model_path, const std::string& package_path, const CompileOptions& options) {
  compiler::Options compiling = {.keep_intermediate = options.keep_intermediate,
                                 .dump_dir = options.dump_dir};
  compiler::add_named_targets(compiling, options.targets);
  if (!options.winograd) compiling.skipped_passes.emplace_back("winograd");
  compiler::check_options(compiling);
  api::compile_package({{api::default_entry_name, api::ModelFile::open(model_path)}}, compiling,
                       package_path);
}

}  // namespace wootz
