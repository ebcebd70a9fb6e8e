#pragma once

#include <map>

#include "ir/graph.hpp"
#include "ir/text/scanner.hpp"

namespace wootz::ir::text {

// Reads the symbols of one graph, and the sizes and types that are made of them.
class SizeReader {
 public:
  explicit SizeReader(Scanner& in) : in_(in) {}

  // What follows "symbol": "s0 in [1, inf]".
  void declare_symbol();
  // Refuses a symbol whose value no call could work out.
  void expect_inputs_give_symbols(const Graph& graph) const;

  Size size();
  std::vector<Size> sizes();
  Type type();

 private:
  struct Symbol {
    Size size;
    Place place = 0;
  };

  Size sum();
  Size product(Size first);
  Size operand();
  Size symbol_or_call();
  Size combine(Place place, SizeOp op, const Size& a, const Size& b) const;

  Scanner& in_;
  std::map<std::string_view, Symbol> symbols_;
  int depth_ = 0;
  Place start_ = 0;  // Of the outermost size that is being read.
};

}  // namespace wootz::ir::text
