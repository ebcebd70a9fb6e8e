#pragma once

#include "compiler/ir/size.hpp"
#include "wootz/tensor.hpp"

namespace wootz::trace {

// Whether two lists of sizes have their zeros, ones and signs in the same places. Those decide what
// broadcasts and how memory is walked, so code is never shared across them.
bool same_kinds(Dims a, Dims b);

// Which sizes some code serves. A trace knows only numbers, so what varies and how its sizes depend on each
// other is guessed from examples. A wrong guess costs a compile and never a wrong result, since matches()
// checks every rule.
class SizePattern {
 public:
  // The examples are of the same kinds. From one alone, it matches just that.
  explicit SizePattern(const std::vector<Dims>& examples);

  bool matches(Dims sizes) const;
  bool is_exact() const { return rules_.empty(); }

  // Symbol i is named "si", and its value is the magnitude of the size at symbol_positions()[i].
  const std::vector<size_t>& symbol_positions() const { return symbol_positions_; }
  static std::string symbol_name(size_t symbol);
  std::vector<ir::Size> sizes() const;

 private:
  // How the size at `position` follows from those at a and b.
  struct Rule {
    enum class Form : uint8_t {
      symbol,   // It does not.
      linear,   // scale * a + offset
      product,  // scale * a * b
      sum,      // a + b
    };
    size_t position = 0;
    Form form = Form::symbol;
    size_t a = 0;
    size_t b = 0;
    int64_t scale = 1;
    int64_t offset = 0;

    bool holds(Dims sizes) const;
  };

  static Rule guess_rule(size_t position, const std::vector<size_t>& known,
                         const std::vector<Dims>& examples);

  std::vector<int64_t> example_;
  std::vector<bool> varies_;
  std::vector<Rule> rules_;  // One for each size that varies. Each reads only the sizes of earlier ones.
  std::vector<size_t> symbol_positions_;
};

}  // namespace wootz::trace
