#include "compiler/chosen_passes.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/nearest.hpp"
#include "compiler/ir/text/printer.hpp"

namespace wootz::compiler {

std::string list_passes() {
  std::string text = fmt::format("{:9} {:28} {}\n", "pipeline", "pass", "can be skipped");
  for (const Pass& pass : all_passes()) {
    text +=
        fmt::format("{:9} {:28} {}\n", pass.pipeline, pass.name, pass.guarantee == nullptr ? "yes" : "no");
  }
  return text;
}

std::vector<Pass> choose_passes(const ir::Module& module, const std::vector<std::string>& names,
                                const std::vector<std::string>& skipped) {
  const PassTable table = all_passes();
  std::vector<Pass> for_cpu = remaining_passes(standard_pass_table(Device::cpu), module, skipped);
  std::vector<Pass> for_gpu = remaining_passes(standard_pass_table(Device::cuda), module, skipped);
  std::vector<std::string_view> known = {"all"};
  for (const Pass& pass : table) known.insert(known.end(), {pass.name, pass.pipeline});

  std::vector<Pass> chosen;
  for (const std::string& name : names) {
    require(std::ranges::count(known, name) > 0,
            "there is no pass or pipeline '{}'; did you mean '{}'? 'wootz opt --list' shows them all",
            escaped(name), nearest(name, known));
    require(std::ranges::count(skipped, name) == 0, "the pass {} is both to be run and to be skipped", name);
    std::ranges::copy_if(table, std::back_inserter(chosen),
                         [&](const Pass& pass) { return pass.name == name; });
    if (name == "cuda") {
      chosen.insert(chosen.end(), for_gpu.begin(), for_gpu.end());
    } else {
      std::ranges::copy_if(for_cpu, std::back_inserter(chosen),
                           [&](const Pass& pass) { return name == "all" || pass.pipeline == name; });
    }
    const auto is_chosen = [&](const Pass& pass) { return has_pass(chosen, pass.name); };
    std::erase_if(for_cpu, is_chosen);
    std::erase_if(for_gpu, is_chosen);
  }
  return chosen;
}

void save_ir(const ir::Module& module, const std::string& path) {
  AtomicFile file(path);
  ir::WeightStore weights(std::filesystem::path(path).parent_path());
  file.write(print(module, weights));
  file.commit();
}

}  // namespace wootz::compiler
