#pragma once

#include "compiler/ops/builder.hpp"

// An assertion on data needs no primitive. It is an Update of a one-element state, at an index that is in
// range only if the condition holds. Like any write of state it is never dropped, folded or repeated, and it
// keeps its place among the other updates. The state's name carries the message, and what is stored is the
// number to report. Nothing reads it, so a program gives it temporary memory and does not list it.

namespace wootz::ops {

// `holds` is a bool of rank 0. `subject`, of the same rank, is the number that a failure reports.
// One for each source operation.
void add_assertion(Value holds, std::optional<Value> subject, std::string_view message);

}  // namespace wootz::ops
