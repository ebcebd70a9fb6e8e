#pragma once

#include "compiler/ir/graph.hpp"
#include "compiler/ir/text/scanner.hpp"

namespace wootz::ir::text {

// Reads the table of sources, and the references to it. As the table comes last, they are stand-ins until
// resolve().
class SourceReader {
 public:
  explicit SourceReader(Scanner& in) : in_(in) {}

  // What follows "from": "#7, #3, @0".
  Origin origin();
  // "#7"
  SourceId source();
  // What follows "sources".
  void table();
  // For text of version 1, which has no layer marks.
  void mark_layers_by_module();

  // Gives the entry points their provenance, and their nodes and guards their true origins.
  void resolve(const std::vector<Graph*>& graphs);

 private:
  struct Reference {
    Place place = 0;
    uint32_t number = 0;
    bool is_set = false;
  };
  using List = std::vector<Reference>;
  struct Source {
    SourceOp op;
    std::optional<Reference> stack;
  };

  List list();
  void expect_next(Place place, std::string_view prefix, int64_t number, size_t next) const;
  void read_source();
  void read_stack();
  Frame frame();
  Origin origin_of(const Reference& reference) const;
  Origin merged(const List& list);

  Scanner& in_;
  std::vector<List> origins_;  // A stand-in counts them from 1.
  List mentioned_;             // By source().
  std::vector<Source> sources_;
  std::vector<List> sets_;
  std::vector<uint32_t> stacks_;

  std::shared_ptr<Provenance> provenance_ = std::make_shared<Provenance>();
  std::vector<Origin> source_origins_;
  std::vector<Origin> set_origins_;
};

}  // namespace wootz::ir::text
