// PyTorch's tensors, through DLPack's table of C functions. Versions that lack it take the slow way.

#include "dlpack.hpp"
#include "frontends/trace/body.hpp"

namespace wootz::python::torch {
namespace {

// The layout of DLPackExchangeAPI. A function gives 0, or else sets a Python exception.
struct Exchange {
  uint32_t major_version;
  uint32_t minor_version;
  const Exchange* older;
  void* allocate;
  void* share;
  int (*adopt)(dlpack::Managed* tensor, void** object);
  int (*describe)(void* object, dlpack::Description* description);
};

// Under the GIL. The references are never given up.
struct {
  nb::handle module;
  PyTypeObject* tensor_type = nullptr;
  const Exchange* exchange = nullptr;
  // Of the class, since to look them up on each tensor takes longer than to call them.
  nb::handle is_neg;
  nb::handle requires_grad;
} pytorch;

const Exchange* exchange_of(nb::handle tensor_type) {
  constexpr const char* name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(tensor_type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
  while (exchange != nullptr && exchange->major_version != 1) exchange = exchange->older;
  return exchange != nullptr && exchange->describe != nullptr ? exchange : nullptr;
}

// Whoever has a tensor has imported PyTorch, so we never do.
bool is_imported() {
  if (pytorch.tensor_type != nullptr) return true;
  static PyObject* const name = PyUnicode_InternFromString("torch");
  const nb::handle module = PyDict_GetItem(PyImport_GetModuleDict(), name);
  nb::object type = module ? nb::getattr(module, "Tensor", nb::none()) : nb::none();
  if (!type.is_type()) return false;
  pytorch.is_neg = nb::getattr(type, "is_neg").release();
  pytorch.requires_grad = nb::getattr(type, "requires_grad").release();
  pytorch.module = module.inc_ref();
  pytorch.exchange = exchange_of(type);
  pytorch.tensor_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  return true;
}

bool is_true(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result).is(Py_True);
}

// Not through __dlpack__, which orders streams and refuses any GPU but the current one.
BorrowedArray borrow_without_table(nb::handle tensor) {
  const nb::object detached = tensor.attr("detach")();
  if (!nb::object(tensor.attr("is_cuda")).is(Py_True))
    return dlpack::borrow(detached, /*is_known_writable=*/true);
  const nb::object capsule =
      nb::steal(PyObject_CallMethod(pytorch.module.ptr(), "to_dlpack", "O", detached.ptr()));
  PyErr_Clear();
  return capsule ? BorrowedArray{dlpack::borrow_capsule(capsule, /*is_known_writable=*/true).tensor, detached}
                 : BorrowedArray();
}

BorrowedArray borrow_memory(nb::handle tensor) {
  if (pytorch.exchange == nullptr) return borrow_without_table(tensor);
  dlpack::Description description;
  if (pytorch.exchange->describe(tensor.ptr(), &description) == 0)
    return dlpack::borrow(description, /*is_writable=*/true, tensor);
  PyErr_Clear();
  return {};
}

}  // namespace

bool is_tensor(nb::handle object) {
  return is_imported() && PyObject_TypeCheck(object.ptr(), pytorch.tensor_type) != 0;
}

BorrowedArray borrow(nb::handle tensor) {
  // DLPack ignores a negation that PyTorch has put off.
  if (!is_true(PyObject_CallOneArg(pytorch.is_neg.ptr(), tensor.ptr()))) return borrow_memory(tensor);
  BorrowedArray copy = borrow_memory(tensor.attr("resolve_neg")());
  if (copy.tensor.defined()) trace::Body::of(copy.tensor).writable = false;
  return copy;
}

nb::object give(const Tensor& tensor) {
  if (!is_imported() || pytorch.exchange == nullptr)
    return nb::module_::import_("torch").attr("from_dlpack")(dlpack::give(tensor));
  struct Shared : dlpack::Managed {
    Tensor kept;
  };
  const auto free = [](dlpack::Managed* shared) { delete static_cast<Shared*>(shared); };
  const dlpack::Managed managed = {.deleter = free, .tensor = dlpack::description_of(tensor)};
  void* object = nullptr;
  if (pytorch.exchange->adopt(new Shared{managed, tensor}, &object) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

bool tracks_gradient(nb::handle tensor) {
  PyObject* property = pytorch.requires_grad.ptr();
  return is_true(Py_TYPE(property)->tp_descr_get(property, tensor.ptr(), nullptr)) &&
         pytorch.module.attr("is_grad_enabled")().is(Py_True);
}

bool has_moved(const BorrowedArray& borrowed) {
  if (pytorch.exchange == nullptr) return false;  // The owner is a detached tensor, which keeps its memory.
  dlpack::Description now;
  if (pytorch.exchange->describe(borrowed.owner.ptr(), &now) != 0) throw nb::python_error();
  return static_cast<std::byte*>(now.data) + now.byte_offset != trace::Body::of(borrowed.tensor).start;
}

int64_t version_of(nb::handle tensor) {
  return tensor.attr("is_inference")().is(Py_True) ? 0 : nb::cast<int64_t>(tensor.attr("_version"));
}

void note_write(nb::handle tensor) {
  static const nb::handle increment =
      nb::object(pytorch.module.attr("_C").attr("_increment_version")).release();
  increment(nb::make_tuple(tensor));
}

}  // namespace wootz::python::torch
