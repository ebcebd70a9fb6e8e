#pragma once

#include <cstdint>
#include <string_view>

// What a primitive states about itself. The verifier, the text form, the interpreter, the passes, the cost
// model and the code generators all work from these members of its struct in op.hpp:
//
//   traits           Its name, and what fusion and the other passes may assume.
//   attributes()     Optional. How its fields are spelled and hashed; see attributes.hpp.
//   check()          Its type rule; see type_rule.hpp.
//   evaluate()       Its meaning, for the interpreter; see evaluation.hpp.
//   flops()          Optional. Its arithmetic as it is defined, however a kernel computes it.
//   elements_read()  Optional. How many elements of an operand it reads, where data decides which.
//   hash()           Only where == leaves out some attribute.
//
// All but the first two are defined in the folder `primitives`.

namespace wootz::ir {

// Where a primitive's result comes from.
enum class Category : uint8_t {
  memory,              // It is there before any step runs.
  literal,             // Its elements are worked out where they are used, and have no memory.
  view,                // It is a way of reading its operand.
  in_loops,            // Generated loops compute it, together with others of its kind.
  step,                // It is a step by itself, with a schedule of its own on each device.
  step_with_epilogue,  // The same, and elementwise work on its result can join that step.
};

// How a step reads an operand.
enum class Reads : uint8_t {
  elementwise,  // One element at a time, so the step could compute it instead.
  strided,      // From memory, through any view.
  dense,        // From memory, where its elements must be consecutive.
  whole,        // From memory, where it must be all of a buffer.
};

struct Traits {
  std::string_view name;
  Category category;
  Reads operands = Reads::strided;
  Reads first_operand = operands;
  // Its operands and its result may all get one more leading axis, along which it repeats its work.
  bool takes_batches = false;
  // Each element of its result is a sum of products, whose rounding error is relative to the terms.
  bool sums_products = false;
  // It does something besides giving its result, and so is never dead.
  bool has_effect = false;
  // It may be evaluated at compile time if its operands and its sizes are known.
  bool folds = true;
  // One node can stand in for an equal one.
  bool is_shareable = true;

  constexpr bool leads_step() const {
    return category == Category::step || category == Category::step_with_epilogue;
  }
};

}  // namespace wootz::ir
