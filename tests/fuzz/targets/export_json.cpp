// The input is the JSON of an export: its program, its list of weights and its list of constants, a line
// each. They are zipped afresh, so that no mutation is lost to a checksum.

#include "base/format.hpp"
#include "base/split.hpp"
#include "compiler/ir/verifier.hpp"
#include "frontends/pt2/import.hpp"
#include "fuzz/target.hpp"
#include "support/zipped.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  std::vector<std::string_view> lines = split_words(input.text(), '\n');
  lines.resize(3);
  test::Members members = {{"models/model.json", std::string(lines[0])},
                           {"data/weights/model_weights_config.json", std::string(lines[1])},
                           {"data/constants/model_constants_config.json", std::string(lines[2])}};
  const std::string storage(1024, '\0');
  for (int i = 0; i < 4; ++i) {
    members[fmt::format("data/weights/weight_{}", i)] = storage;
    members[fmt::format("data/constants/tensor_{}", i)] = storage;
  }
  ir::verify(pt2::import_archive(test::zipped(members)));
}
