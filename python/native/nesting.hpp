#pragma once

#include <nanobind/nanobind.h>

#include <functional>

namespace wootz::python {

namespace nb = nanobind;

// Replaces everything within nested tuples, lists and dicts by what `change` makes of it. A container in
// which something changes is copied and keeps its class. The others stay the same objects.
nb::object map_leaves(nb::handle tree, const std::function<nb::object(nb::handle)>& change);

}  // namespace wootz::python
