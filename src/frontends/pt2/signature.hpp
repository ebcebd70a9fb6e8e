#pragma once

#include "frontends/pt2/expression.hpp"
#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

// How the caller sees a program: its own inputs and outputs (the leaves), and how Python nests them.
// It borrows from the program.
class Signature {
 public:
  explicit Signature(const ExportedProgram& program);

  struct Output {
    std::string name;
    const Argument* value;  // A tensor or a symbolic number.
  };
  const std::vector<Output>& outputs() const { return outputs_; }

  // For ir::Graph::call_structure. Tensor inputs are numbered in the order of the graph.
  const std::string& call_structure() const { return call_structure_; }

  // The input that a guard names. Throws Error if there is none.
  const Argument& input_at(const InputPath& path) const;

 private:
  std::vector<Output> outputs_;
  std::string call_structure_;
  std::vector<std::pair<InputPath, const Argument*>> inputs_;
};

}  // namespace wootz::pt2
