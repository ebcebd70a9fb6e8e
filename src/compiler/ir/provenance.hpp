#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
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

// A front end's mark on the operations of one of the model's repeated blocks. A model can be divided between
// devices at its layers. No pass for the CPU reads the marks.
struct LayerMark {
  std::string name;  // "encoder.layer.3". The same name is the same layer, in every entry point.
  bool operator==(const LayerMark&) const = default;
};

// For a model made of PyTorch's modules: the outermost item of a list that the module is in, if there is one.
std::optional<LayerMark> outermost_list_item(std::string_view module);

// An operation of the user's model, as the front end found it.
struct SourceOp {
  std::string name;    // "linear_3"
  std::string target;  // "aten.linear.default"
  std::string module;  // "encoder.layer.0.output.dense"
  uint32_t stack = 0;  // From Provenance::intern(); 0 is the empty stack.
  std::optional<LayerMark> layer;
};

// Numbers source operations in the order of import. It never changes afterwards.
using SourceId = uint32_t;

// A set of source operations.
enum class Origin : uint32_t { none };

// Why a fusion or a fast path was declined.
struct Remark {
  Origin origin = Origin::none;
  std::string source;  // The origin, described.
  std::string text;
};

// Where operations came from. A graph shares it with all that passes make from it, so one thread at a time
// may work on them.
class Provenance {
 public:
  uint32_t intern(Stack stack);
  Origin add(SourceOp source);
  // The union of two sets, in constant time. Its main source is that of `a`.
  Origin merge(Origin a, Origin b);
  // The two sets that were merged to make this one, both less than it; or none twice, for a single source.
  std::pair<Origin, Origin> parts_of(Origin origin) const;

  // For a front end that starts again.
  struct Mark {
    size_t sources;
    size_t sets;
    size_t remarks;
  };
  Mark mark() const { return {sources_.size(), sets_.size(), remarks_.size()}; }
  void forget_since(const Mark& mark);

  void remark(Origin origin, std::string text) {
    remarks_.push_back({origin, describe(origin), std::move(text)});
  }
  // Those made since the last call.
  std::vector<Remark> take_remarks() { return std::exchange(remarks_, {}); }

  // In increasing order.
  std::vector<SourceId> sources_of(const std::vector<Origin>& origins) const;
  // The one that errors name.
  std::optional<SourceId> main_source(Origin origin) const;
  const std::vector<SourceOp>& sources() const { return sources_; }
  const Stack& stack(const SourceOp& source) const { return stacks_[source.stack]; }
  // The innermost frame outside PyTorch itself, as "model.py:12", or empty.
  std::string location(const SourceOp& source) const;
  // "#7 linear_3 (aten.linear.default) at model.py:12", escaped, for the main source, or empty.
  std::string describe(Origin origin) const;

 private:
  struct Set {
    SourceId source = 0;  // The main one.
    Origin left = Origin::none;
    Origin right = Origin::none;
  };
  std::vector<SourceOp> sources_;
  std::vector<Remark> remarks_;
  std::vector<Set> sets_{1};
  std::vector<Stack> stacks_{1};
  std::unordered_map<std::string, uint32_t> stack_ids_{{"", 0}};
};

}  // namespace wootz::ir
