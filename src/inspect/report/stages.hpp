#pragma once

#include <unordered_map>

#include "compiler/ir/graph.hpp"

namespace wootz::inspect {

// The IR of one entry point at each stage of a compile, kept small: the same lines recur at every stage with
// other node numbers, so a line is a shared pattern and the numbers that fill it.
class Stages {
 public:
  // Stands for a node's number in a pattern. The printer escapes it in names.
  static constexpr char blank = '\t';

  // The module has one entry point, and the same provenance every time.
  void add(const ir::Module& module);
  // A set of source operations, as an index into source_sets().
  uint32_t source_set(const ir::Provenance& provenance, ir::Origin origin);

  const std::vector<std::string>& patterns() const { return patterns_; }
  // The main source comes first. Set 0 is empty.
  const std::vector<std::vector<ir::SourceId>>& source_sets() const { return source_sets_; }
  // For each line: its pattern, its source set, and for each blank the line's index less the node's number.
  const std::vector<std::vector<int64_t>>& listings() const { return listings_; }
  // For each call of add(). A stage that reads like the one before has the same listing.
  const std::vector<size_t>& listing_of_stage() const { return listing_of_stage_; }

 private:
  void add_line(std::vector<int64_t>& listing, int64_t index, std::string_view line, uint32_t sources);

  std::vector<std::string> patterns_;
  std::unordered_map<std::string, uint32_t> pattern_ids_;
  std::vector<std::vector<ir::SourceId>> source_sets_{1};
  std::unordered_map<ir::Origin, uint32_t> source_set_ids_{{ir::Origin::none, 0}};
  std::vector<std::vector<int64_t>> listings_;
  std::vector<size_t> listing_of_stage_;
};

}  // namespace wootz::inspect
