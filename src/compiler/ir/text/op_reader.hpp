#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "compiler/ir/text/size_reader.hpp"
#include "compiler/ir/text/weight_store.hpp"

namespace wootz::ir::text {

// The data of a module's constants, state and loops. Equal data share their memory, as tied weights did.
class DataPool {
 public:
  explicit DataPool(WeightStore& weights) : weights_(weights) {}

  Bytes stored(const Hash128& hash) { return weights_.load(hash); }
  Bytes written_out(std::string_view bytes);

  // The bodies of loops so far, by their numbers. Each has one loop, and is null once that has it.
  std::map<int64_t, std::shared_ptr<Graph>> bodies;

 private:
  WeightStore& weights_;
  std::unordered_map<std::string_view, Bytes> written_out_;  // Each key is in its value.
};

// Reads "operation operands attributes : type". `read_operand` is called at each operand.
Node read_operation(Scanner& in, SizeReader& sizes, DataPool& data,
                    const std::function<NodeId()>& read_operand);

// Reads "shape [...] strides [...] offset ...", up to the end of the line.
Region read_region(Scanner& in, SizeReader& sizes, DataPool& data);

}  // namespace wootz::ir::text
