// The input is IR text. What is read must print as text that reads back the same.

#include "base/error.hpp"
#include "compiler/ir/assumptions.hpp"
#include "compiler/ir/text/parser.hpp"
#include "compiler/ir/text/printer.hpp"
#include "fuzz/target.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  ir::WeightStore weights(WOOTZ_WEIGHTS);
  ir::Module module = ir::parse(input.text(), "input.wir", weights);
  const std::string printed = ir::print(module);
  try {
    expect(ir::print(ir::parse(printed, "printed.wir", weights)) == printed, "it prints differently twice");
  } catch (const Error& error) {
    // Printing moves a large literal into a file, which is not written here.
    expect(std::string_view(error.what()).find("is missing; write IR text") != std::string_view::npos,
           error.what());
  }
  ir::guard_assumptions(module);
}
