// wootz.Tensor: its properties, methods and factories. wootz/_tensor.py adds what other libraries call.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.hpp"
#include "dlpack.hpp"
#include "gpu.hpp"
#include "operation_call.hpp"
#include "source_line.hpp"

namespace wootz::python {
namespace {

using namespace nb::literals;

void define_unary_methods(nb::class_<Tensor>& type) {
  const auto unary = [&](const char* name, Tensor (*function)(const Tensor&, SourceLine)) {
    type.def(name, [function](const Tensor& x) {
      OperationCall op;
      return op.result(function(x, op.line));
    });
  };
  unary("__neg__", [](const Tensor& x, SourceLine line) { return -Operand(x, line); });
  unary("__pos__", [](const Tensor& x, SourceLine line) { return x.clone(line); });
  unary("__invert__", [](const Tensor& x, SourceLine line) { return ~Operand(x, line); });
  unary("__abs__", abs);
  unary("clone", [](const Tensor& x, SourceLine line) { return x.clone(line); });
  unary("contiguous", [](const Tensor& x, SourceLine line) { return x.contiguous(line); });
}

void define_views(nb::class_<Tensor>& type) {
  // Each takes f(2, 3) or f((2, 3)).
  for (const auto& [name, view] : {std::pair{"reshape", &Tensor::reshape},
                                   {"permute", &Tensor::permute},
                                   {"broadcast_to", &Tensor::broadcast_to}}) {
    type.def(name, [view = view](const Tensor& x, const nb::args& sizes) {
      OperationCall op;
      return op.result(
          (x.*view)(op.integers(sizes.size() == 1 ? nb::handle(sizes[0]) : nb::handle(sizes)), op.line));
    });
  }
  for (const auto& [name, view] :
       {std::pair{"flip", &Tensor::flip}, {"squeeze", &Tensor::squeeze}, {"unsqueeze", &Tensor::unsqueeze}}) {
    const auto method = [view = view](const Tensor& x, nb::handle axis) {
      OperationCall op;
      return op.result((x.*view)(op.integer(axis), op.line));
    };
    type.def(name, method, "axis"_a);
  }
  const auto transpose = [](const Tensor& x, nb::handle a, nb::handle b) {
    OperationCall op;
    return op.result(x.transpose(op.integer(a), op.integer(b), op.line));
  };
  type.def("transpose", transpose, "a"_a = -2, "b"_a = -1);
  type.def_prop_ro("T", [](const Tensor& x) {
    OperationCall op;
    std::vector<int64_t> reversed;
    for (int64_t axis = x.rank(); axis-- > 0;) reversed.push_back(axis);
    return op.result(x.permute(reversed, op.line));
  });
  const auto to = [](const Tensor& x, nb::handle dtype) {
    OperationCall op;
    return op.result(x.to(op.dtype(dtype), op.line));
  };
  type.def("to", to, "dtype"_a);
}

void define_factories(nb::module_& module) {
  const auto full = [](nb::handle shape, nb::handle value, nb::handle dtype) {
    OperationCall op;
    return op.result(Tensor::full(op.integers(shape), op.operand(value), op.dtype(dtype)));
  };
  module.def("full", full, "shape"_a, "value"_a, "dtype"_a = "float32");
  const auto zeros = [](nb::handle shape, nb::handle dtype) {
    OperationCall op;
    return op.result(Tensor::zeros(op.integers(shape), op.dtype(dtype), op.line));
  };
  module.def("zeros", zeros, "shape"_a, "dtype"_a = "float32");
  module.def("arange", [](nb::handle count) {
    OperationCall op;
    return op.result(Tensor::arange(op.integer(count), op.line));
  });
}

// Even an argument may not be read, or the function could not be saved, and would act otherwise when nested.
Tensor readable(const Tensor& x, std::string_view reader) {
  const SourceLine line = current_line();
  if (TracedCall::current() != nullptr) {
    trace::fail_at(line,
                   "{} needs the elements of {}, which has none until the jitted function has returned; use "
                   "Wootz's operations, such as wootz.where to choose and wootz.take to index",
                   reader, x);
  }
  x.raw_data(line);
  return x;
}

}  // namespace

void define_tensor(nb::module_& module) {
  const std::vector<PyType_Slot> slots = operator_slots();
  nb::class_<Tensor> type(module, "Tensor", nb::is_final(), nb::pooled(), nb::type_slots(slots.data()),
                          "What a jitted function sees in place of an array.");
  type.attr("__module__") = "wootz";
  type.def("__init__",
           [](Tensor* self, nb::handle array) { new (self) Tensor(OperationCall().tensor(array)); });
  type.def("__repr__", [](const Tensor& x) { return fmt::format("<wootz.Tensor {}>", x); });
  type.def("__len__", [](const Tensor& x) { return x.size(0, current_line()); });
  type.def_prop_ro("ndim", &Tensor::rank);
  type.def_prop_ro("shape", [](const Tensor& x) {
    nb::list sizes;
    for (const int64_t size : x.shape()) sizes.append(size);
    return nb::tuple(sizes);
  });
  type.def("_dtype_name", [](const Tensor& x) { return to_string(x.dtype()); });
  type.def("_to_numpy", [](const Tensor& x, std::string_view reader) {
    return numpy::give(readable(x, reader).to(Device::cpu));
  });
  type.def("_gpu", &Tensor::gpu);
  type.def(
      "_hand_over", [](const Tensor& x, nb::handle stream) { hand_over(readable(x, "DLPack"), stream); },
      "stream"_a.none());
  type.def("_to_dlpack", [](const Tensor& x) { return dlpack::give(readable(x, "DLPack")); });
  define_unary_methods(type);
  define_views(type);
  define_indexing(type);
  define_factories(module);
  nb::module_ operations = module.def_submodule("operations");
  define_operations(operations, type);

  module.def(
      "dtype_name",
      [](nb::handle object) {
        const std::optional<DType> dtype = dtype_from(object);
        return dtype ? to_string(*dtype) : "";
      },
      "object"_a.none());
  module.def("fail_at_line", [](std::string_view text) { trace::fail_at(current_line(), "{}", text); });
}

}  // namespace wootz::python
