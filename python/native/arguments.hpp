#pragma once

#include <nanobind/nanobind.h>

#include "api/session/session.hpp"
#include "arrays.hpp"

// Arguments that several of the bindings take.

namespace wootz::python {

namespace nb = nanobind;

// From os.fsencode().
std::string path_of(const nb::bytes& encoded);

// Running Python code here also lets Ctrl-C stop a compile. `callback` must outlive the result.
api::Progress progress_callback(nb::handle callback);

// Each is an entry point's name, a path, and what errors should call that file.
using Sources = std::vector<std::tuple<std::string, nb::bytes, nb::bytes>>;
std::vector<api::EntryFile> open_entries(const Sources& sources, const api::Progress& progress = {});

// From a dict whose values are sizes, or pairs of the least and the greatest.
onnx::DimensionRanges dimension_ranges(nb::handle dimensions);
// `examples` has a reader of samples for some of the entry points, by name, and must outlive them.
void add_onnx_options(std::vector<api::EntryFile>& entries, nb::handle dimensions, const nb::dict& examples);

// Throws Error unless it is an array that a call can read.
BorrowedArray borrow_input(const runtime::Port& port, nb::handle array, Library library);

// A contiguous array, which the result keeps alive, or a copy of one that is on a GPU.
Array dense_array(nb::handle object);

}  // namespace wootz::python
