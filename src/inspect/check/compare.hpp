#pragma once

#include "inspect/check/difference.hpp"
#include "inspect/check/subject.hpp"

namespace wootz::inspect {

// The first thing that a subject gets wrong.
struct Divergence {
  ir::NodeId node = ir::no_node;  // Of the reference.
  std::optional<ir::SourceId> source;
  std::string what;  // "its result, float32[2, 8]", or what went wrong if there is no difference to give.
  std::optional<Difference> difference;
  double tolerance = 0;
  // The operations between it and the last values that agreed. The subject does not show their results.
  std::vector<ir::SourceId> unseen;
};

struct Comparison {
  size_t values = 0;  // That agreed.
  std::optional<Divergence> divergence;
  ir::Results results;  // The subject's, if nothing diverged.
};

// Interprets `reference` in step with the subject, and compares each source value that the subject shows,
// and then the outputs, inputs and state. Where they agree, the interpreter carries on from the subject's
// value. So each error is that of a few operations, and rounding does not add up over a deep model.
//
// The reference must be able to run on these inputs. Without a tolerance, each dtype has its default.
Comparison compare(const ir::Graph& reference, const std::vector<Array>& inputs, const Subject& subject,
                   std::optional<double> tolerance);

}  // namespace wootz::inspect
