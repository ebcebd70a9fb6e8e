// x[key] and x[key] = values, with NumPy's meaning.

#include <algorithm>

#include "bindings.hpp"
#include "operation_call.hpp"

namespace wootz::python {
namespace {

using trace::Body;
using trace::fail_at;

// A view, and tensors that index consecutive axes of it.
struct Selection {
  Tensor view;
  std::vector<Tensor> indices;
  int64_t axis = 0;
};

Tensor sliced(const Tensor& x, int64_t axis, nb::handle slice, SourceLine line) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) < 0) {
    PyErr_Clear();
    fail_at(line, "a slice takes Python ints and a step other than 0, not {}", nb::repr(slice).c_str());
  }
  const int64_t last = x.size(axis) - 1;
  PySlice_AdjustIndices(last + 1, &start, &stop, step);
  if (step > 0) return x.slice(axis, start, stop, step, line);
  return x.flip(axis, line).slice(axis, last - start, last - stop, -step, line);
}

Tensor index_tensor(OperationCall& op, nb::handle item) {
  const bool is_plain = PyList_Check(item.ptr()) || PyTuple_Check(item.ptr()) || PyBool_Check(item.ptr());
  Tensor indices = op.tensor(is_plain ? nb::module_::import_("numpy").attr("array")(item) : nb::borrow(item));
  if (indices.dtype() == DType::boolean)
    fail_at(op.line,
            "a mask cannot be an index, since the shape would depend on its values; use wootz.where");
  return indices;
}

bool is_position(nb::handle item) {
  return (PyLong_Check(item.ptr()) && !PyBool_Check(item.ptr())) || numpy::is_number(item);
}

Tensor moved_to_front(const Tensor& x, std::vector<int64_t> axes, SourceLine line) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  return x.permute(axes, line);
}

Selection select(OperationCall& op, const Tensor& x, nb::handle key) {
  const nb::tuple items = PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int64_t unnamed_axes = x.rank();
  int ellipses = 0;
  for (const nb::handle item : items) {
    ellipses += item.is(Py_Ellipsis) ? 1 : 0;
    unnamed_axes -= item.is_none() || item.is(Py_Ellipsis) ? 0 : 1;
  }
  if (unnamed_axes < 0) fail_at(op.line, "{} indices are too many for {}", x.rank() - unnamed_axes, x);
  if (ellipses > 1) fail_at(op.line, "an index can have only one ellipsis");

  Selection selection = {x};
  Tensor& view = selection.view;
  std::vector<int64_t> indexed_axes;
  int64_t axis = 0;
  int runs = 0;  // Of positions and tensors, with nothing else between them.
  bool is_in_run = false;
  for (const nb::handle item : items) {
    const bool was_in_run = std::exchange(is_in_run, false);
    if (item.is_none()) {
      view = view.unsqueeze(axis++, op.line);
    } else if (item.is(Py_Ellipsis)) {
      axis += unnamed_axes;
    } else if (PySlice_Check(item.ptr())) {
      view = sliced(view, axis++, item, op.line);
    } else {
      is_in_run = true;
      runs += was_in_run ? 0 : 1;
      if (is_position(item)) {
        view = view.select(axis, op.integer(item), op.line);
      } else {
        selection.indices.push_back(index_tensor(op, item));
        indexed_axes.push_back(axis++);
      }
    }
  }
  if (indexed_axes.empty()) return selection;
  if (runs == 1) {
    selection.axis = indexed_axes[0];
  } else {
    view = moved_to_front(view, indexed_axes, op.line);
  }
  return selection;
}

nb::object get_item(const Tensor& x, nb::handle key) {
  OperationCall op;
  const auto [view, indices, axis] = select(op, x, key);
  return op.result(indices.empty() ? view : take(view, indices, axis, op.line));
}

bool is_same_view(const Body& a, const Body& b) {
  return &a.root() == &b.root() && a.offset == b.offset && a.shape == b.shape && a.strides == b.strides;
}

void set_item(const Tensor& x, nb::handle key, nb::handle values) {
  OperationCall op;
  const auto [view, indices, axis] = select(op, x, key);
  Operand source = op.operand(values);
  // NumPy lets the values have more axes than their target, if those are of size 1.
  Tensor trimmed = source.tensor != nullptr ? *source.tensor : Tensor();
  while (trimmed.defined() && trimmed.rank() > (indices.empty() ? view.rank() : 0) && trimmed.size(0) == 1) {
    trimmed = trimmed.squeeze(0, op.line);
    source.tensor = &trimmed;
  }
  if (!indices.empty()) {
    put(view, indices, source, axis);
  } else if (source.tensor == nullptr || !is_same_view(Body::of(view), Body::of(*source.tensor))) {
    view.copy_from(source);  // After `x[key] += y`, Python assigns the view to itself.
  }
  op.finish();
}

}  // namespace

void define_indexing(nb::class_<Tensor>& tensor) {
  tensor.def("__getitem__", get_item, nb::arg("key").none());
  tensor.def("__setitem__", set_item, nb::arg("key").none(), nb::arg("values"));
  // It must not pass for a sequence, which PyTorch would take apart when it is an index.
  reinterpret_cast<PyTypeObject*>(tensor.ptr())->tp_as_sequence->sq_item = nullptr;
}

}  // namespace wootz::python
