#pragma once

#include <functional>

#include "frontends/onnx/tensor.hpp"

// Entries as the plain values that pass into and out of loops and branches.

namespace wootz::onnx {

void for_each_value(Entry& entry, const std::function<void(ops::Value&)>& visit);
std::vector<ops::Value> values_in(std::vector<Entry> entries);
// Entries like these, which hold the first of `values` instead.
std::vector<Entry> with_values(std::vector<Entry> entries, const std::vector<ops::Value>& values);

// An entry, and the graph that it is in.
struct EntryIn {
  Entry& entry;
  ops::Builder& builder;
};
// Makes two entries differ in nothing but their sizes and elements, so sequences of different lengths become
// stacks. `outer` is the graph that is to hold either. Throws Error if that cannot be done.
void make_alike(EntryIn a, EntryIn b, const ops::Builder& outer);
// A sequence that has an element, as a stack.
Stack as_stack(const Entry& sequence, ops::Builder& builder);

}  // namespace wootz::onnx
