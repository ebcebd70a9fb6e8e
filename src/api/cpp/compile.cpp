#include "wootz/compile.hpp"

#include "api/open/model_file.hpp"

namespace wootz {

void compile(const std::string& model_path, const std::string& package_path, const CompileOptions& options) {
  api::compile_package({{api::default_entry_name, api::ModelFile::open(model_path)}},
                       {.targets = api::parse_targets(options.targets),
                        .cuda_chips = api::parse_chips(options.targets),
                        .keep_intermediate = options.keep_intermediate,
                        .dump_dir = options.dump_dir,
                        .skipped_passes = options.winograd ? std::vector<std::string>()
                                                           : std::vector<std::string>{"winograd"}},
                       package_path);
}

}  // namespace wootz
