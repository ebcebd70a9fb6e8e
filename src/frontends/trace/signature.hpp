#pragma once

#include "compiler/ops/builder.hpp"
#include "frontends/trace/body.hpp"
#include "wootz/precision.hpp"

namespace wootz::trace {

// An operation as its lowering sees it.
struct Application {
  ops::Builder& builder;
  std::vector<ops::Value> operands;
  Dims attributes;  // Axes, flags and the like. Code is compiled for their values.
  ir::Shape sizes;  // These may be symbolic.

  ops::Value operator[](size_t index) const { return operands[index]; }
};

// The lowering is all that there is to an operation: it also checks the operands and gives the result's type.
struct Operation {
  const char* name = nullptr;
  ops::Value (*lower)(const Application& application) = nullptr;
};

struct Node {
  enum class Kind : uint8_t {
    input,    // Dense memory from outside. Its sizes are its shape.
    view,     // Of its operand's memory. Its sizes are a shape, strides and an offset.
    compute,  // New memory, with the result of its operation.
    assign,   // Writes its second operand to its first.
  };

  Operation operation;
  uint32_t operand_count = 0;
  // Inputs that share memory, some of which is written, have the same number here, from 1.
  uint32_t overlap = 0;
  uint16_t attribute_count = 0;
  uint16_t size_count = 0;
  Kind kind = Kind::compute;
  DType dtype = DType::f32;
  bool is_output = false;
  bool is_written = false;

  bool is_operation() const { return kind == Kind::compute || kind == Kind::assign; }
};

// All that a trace's code depends on, and none of its data. It is flat, to be quick to build and to compare.
struct Signature {
  std::vector<Node> nodes;
  std::vector<int64_t> words;  // Each node's operands, then its attributes.
  // Each node's sizes. Then, for each input that overlaps, the length of the shared memory and its offset
  // there.
  std::vector<int64_t> sizes;
  int gpu = no_gpu;  // Where it runs.
  Precision precision = Precision::none;
};

// Whether they are equal but for their sizes.
bool same_structure(const Signature& a, const Signature& b);
// Of everything, and the same in every process.
uint64_t stable_hash(const Signature& signature);

// Where a node's parts lie in the signature.
struct NodeParts {
  Dims operands;
  Dims attributes;
  size_t first_size = 0;
};
std::vector<NodeParts> parts_of_nodes(const Signature& signature);

}  // namespace wootz::trace
