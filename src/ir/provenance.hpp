#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace wootz::ir {

struct Frame {
  std::string file;
  int line = 0;
  std::string function;
  std::string code;
};
// Outermost call first.
using Stack = std::vector<Frame>;

// An operation of the user's model, as the front end found it.
struct SourceOp {
  std::string name;    // "linear_3"
  std::string target;  // "aten.linear.default"
  std::string module;  // "encoder.layer.0.output.dense"
  uint32_t stack = 0;  // From Provenance::intern(); 0 is the empty stack.
};

// Numbers source operations in the order of import. It never changes afterwards.
using SourceId = uint32_t;

// A set of source operations.
enum class Origin : uint32_t { none };

// Where operations came from. It only grows, and a graph shares it with all that passes make from it.
class Provenance {
 public:
  uint32_t intern(Stack stack);
  Origin add(SourceOp source);
  // The union of two sets, in constant time. Its main source is that of `a`.
  Origin merge(Origin a, Origin b);

  // In increasing order.
  std::vector<SourceId> sources_of(const std::vector<Origin>& origins) const;
  // The one that errors name.
  std::optional<SourceId> main_source(Origin origin) const;
  const std::vector<SourceOp>& sources() const { return sources_; }
  const Stack& stack(const SourceOp& source) const { return stacks_[source.stack]; }
  // The innermost frame outside PyTorch itself, as "model.py:12", or empty.
  std::string location(const SourceOp& source) const;
  // "linear_3 (aten.linear.default) at model.py:12", escaped, for the main source, or empty.
  std::string describe(Origin origin) const;

 private:
  struct Set {
    SourceId source = 0;  // The main one.
    Origin left = Origin::none;
    Origin right = Origin::none;
  };
  std::vector<SourceOp> sources_;
  std::vector<Set> sets_{1};
  std::vector<Stack> stacks_{1};
  std::unordered_map<std::string, uint32_t> stack_ids_{{"", 0}};
};

}  // namespace wootz::ir
