#pragma once

#include <map>

#include "compiler/ir/graph.hpp"
#include "compiler/ir/size_number.hpp"
#include "compiler/ir/text/scanner.hpp"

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
  Sizes sizes();
  Type type();

 private:
  struct Symbol {
    Size size;
    Place place = 0;
  };

  Number comparison();
  Number sum();
  Number product(Number first);
  Number operand();
  Number symbol_or_call();
  Number call(Place place, std::string_view name);
  Number combine(Place place, SizeOp op, const Number& a, const Number& b) const;
  Number negated(Place place, const Number& x) const;

  Scanner& in_;
  std::map<std::string_view, Symbol> symbols_;
  int depth_ = 0;
  Place start_ = 0;  // Of the outermost size that is being read.
};

}  // namespace wootz::ir::text
