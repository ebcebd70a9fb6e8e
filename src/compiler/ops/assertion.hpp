#pragma once

#include "compiler/ops/builder.hpp"

namespace wootz::ops {

// Makes a call fail with `message` unless `holds`, a bool of rank 0. `subject`, of the same rank, is the
// number that a failure reports.
void add_assertion(Value holds, std::optional<Value> subject, std::string_view message);

}  // namespace wootz::ops
