// Language models and tokenizers.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/language_model.hpp"
#include "arguments.hpp"
#include "arrays.hpp"
#include "bindings.hpp"

namespace wootz::python {
namespace {

using generation::Decoder;

void check_signals() {
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

Decoder* open(const nb::bytes& encoded_path, int64_t context, const std::optional<std::string>& cache_dtype,
              nb::handle progress) {
  const std::string path = path_of(encoded_path);
  api::CacheOptions cache = {.context = context};
  if (cache_dtype) cache.dtype = api::parse_cache_dtype(*cache_dtype);
  const nb::gil_scoped_release release;
  auto decoder = std::make_unique<Decoder>(api::open_decoder(path, cache, calling(progress)));
  decoder->poll_with(check_signals);
  return decoder.release();
}

nb::object logits(Decoder& decoder, const std::vector<int32_t>& tokens) {
  decoder.check(tokens);
  const Array rows =
      Array::allocate(DType::f32, {std::ssize(tokens), static_cast<int64_t>(decoder.vocabulary())});
  {
    const nb::gil_scoped_release release;
    decoder.predict(tokens, rows.mutable_elements<float>());
  }
  return give(tensor_of(rows), Library::numpy);
}

}  // namespace

void define_llm(nb::module_& module) {
  nb::class_<Decoder>(module, "LanguageModel")
      .def_prop_ro("context", &Decoder::context)
      .def("logits", logits);
  module.def("open_language_model", open, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace wootz::python
