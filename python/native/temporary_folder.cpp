#include "base/temporary_folder.hpp"

#include <optional>

#include "arguments.hpp"
#include "base/error.hpp"
#include "bindings.hpp"

namespace wootz::python {
namespace {

// In place of Python's own, which a process that is killed leaves for good.
class FolderScope {
 public:
  nb::object enter() {
    const auto parent = nb::cast<nb::bytes>(nb::module_::import_("tempfile").attr("gettempdirb")());
    try {
      return nb::steal(
          PyUnicode_DecodeFSDefault(folder_.emplace(path_of(parent), build_folder_prefix).path().c_str()));
    } catch (const std::system_error& error) {
      fail("cannot create a temporary folder under '{}': {}; set TMPDIR to a folder that you can write to",
           escaped(path_of(parent)), error.code().message());
    }
  }

  void exit(const nb::args&) { folder_.reset(); }

 private:
  std::optional<TemporaryFolder> folder_;
};

}  // namespace

void define_temporary_folder(nb::module_& module) {
  nb::class_<FolderScope>(module, "TemporaryFolder")
      .def(nb::init<>())
      .def("__enter__", &FolderScope::enter)
      .def("__exit__", &FolderScope::exit);
}

}  // namespace wootz::python
