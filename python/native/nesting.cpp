#include "nesting.hpp"

namespace wootz::python {
namespace {

using Change = std::function<nb::object(nb::handle)>;

// Makes a list that contains itself a RecursionError.
class Descent {
 public:
  Descent() {
    if (Py_EnterRecursiveCall(" while looking for arrays") != 0) throw nb::python_error();
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { Py_LeaveRecursiveCall(); }
};

nb::object map_tuple(nb::handle tuple, const Change& change) {
  const Py_ssize_t size = PyTuple_GET_SIZE(tuple.ptr());
  nb::object items = nb::steal(PyTuple_New(size));
  if (!items) throw nb::python_error();
  bool is_changed = false;
  for (Py_ssize_t i = 0; i < size; ++i) {
    const nb::handle item = PyTuple_GET_ITEM(tuple.ptr(), i);
    nb::object mapped = map_leaves(item, change);
    is_changed |= !mapped.is(item);
    PyTuple_SET_ITEM(items.ptr(), i, mapped.release().ptr());
  }
  if (!is_changed) return nb::borrow(tuple);
  if (PyTuple_CheckExact(tuple.ptr())) return items;
  return nb::getattr(tuple, "_make", tuple.type())(items);
}

// A list or a dict, and its copy from the first change on.
class Edited {
 public:
  explicit Edited(nb::handle original) : original_(original) {}

  template <class Key>
  void map(const Key& key, nb::handle item, const Change& change) {
    const nb::object mapped = map_leaves(item, change);
    if (mapped.is(item)) return;
    if (!copy_) {
      const bool is_plain = PyList_CheckExact(original_.ptr()) || PyDict_CheckExact(original_.ptr());
      copy_ = is_plain ? original_.attr("copy")() : nb::module_::import_("copy").attr("copy")(original_);
    }
    copy_[key] = mapped;
  }

  nb::object result() const { return copy_ ? copy_ : nb::borrow(original_); }

 private:
  nb::handle original_;
  nb::object copy_;
};

}  // namespace

nb::object map_leaves(nb::handle tree, const Change& change) {
  PyObject* object = tree.ptr();
  if (!PyTuple_Check(object) && !PyList_Check(object) && !PyDict_Check(object)) return change(tree);
  const Descent descent;
  if (PyTuple_Check(object)) return map_tuple(tree, change);
  Edited edited(tree);
  if (PyList_Check(object)) {
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(object); ++i)
      edited.map(i, nb::borrow(PyList_GET_ITEM(object, i)), change);
  } else {
    for (const auto [key, item] : nb::borrow<nb::dict>(tree))
      edited.map(nb::borrow(key), nb::borrow(item), change);
  }
  return edited.result();
}

}  // namespace wootz::python
