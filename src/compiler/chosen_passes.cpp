#include "compiler/chosen_passes.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/nearest.hpp"
#include "compiler/ir/text/printer.hpp"

namespace wootz::compiler {

std::string list_passes() {
  std::string text = fmt::format("{:9} {:23} {}\n", "pipeline", "pass", "can be skipped");
  for (const Pass& pass : standard_pass_table()) {
    text +=
        fmt::format("{:9} {:23} {}\n", pass.pipeline, pass.name, pass.guarantee == nullptr ? "yes" : "no");
  }
  return text;
}

std::vector<Pass> choose_passes(const ir::Module& module, const std::vector<std::string>& names,
                                const std::vector<std::string>& skipped) {
  const PassTable table = standard_pass_table();
  std::vector<Pass> remaining = remaining_passes(table, module, skipped);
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
    std::ranges::copy_if(remaining, std::back_inserter(chosen),
                         [&](const Pass& pass) { return name == "all" || pass.pipeline == name; });
    std::erase_if(remaining,
                  [&](const Pass& pass) { return std::ranges::count(chosen, pass.name, &Pass::name) > 0; });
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
