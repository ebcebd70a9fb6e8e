#pragma once

#include "frontends/pt2/call.hpp"

namespace wootz::pt2 {

// For each axis of a mask, the coordinates along it of the elements that are not zero, in row-major order.
// How many there are depends on data.
std::vector<ops::Value> true_coordinates(AtenCall& c, ops::Value mask);

// The same, as positions in the flattened mask.
ops::Value true_positions(AtenCall& c, ops::Value mask);

}  // namespace wootz::pt2
